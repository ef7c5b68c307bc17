name: volumes
description: Makes one Docker volume through each connection in settings.json
runtime:
  name: nodejs
  options:
    typescript: false
