name: services
description: Several services behind one tunnel, shaped by settings.json
runtime:
  name: nodejs
  options:
    typescript: false
