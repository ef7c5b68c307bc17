name: tls
description: A container behind a tunnel that listens on a socket or with TLS
runtime:
  name: nodejs
  options:
    typescript: false
