name: remote
description: Commands, files, folders and images on one host, shaped by settings.json
runtime:
  name: nodejs
  options:
    typescript: false
