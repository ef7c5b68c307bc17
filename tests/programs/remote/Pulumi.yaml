name: remote
description: Commands, files and folders on one host, shaped by settings.json
runtime:
  name: nodejs
  options:
    typescript: false
