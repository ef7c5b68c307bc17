name: namesakes
description: Two tunnels of one name
runtime:
  name: nodejs
  options:
    typescript: false
