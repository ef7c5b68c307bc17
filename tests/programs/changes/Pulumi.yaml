name: changes
description: One application whose VM, address and tunnel change, shaped by settings.json
runtime:
  name: nodejs
  options:
    typescript: false
