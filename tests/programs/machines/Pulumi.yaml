name: machines
description: Docker resources with no options, behind tunnels that have `machine`, shaped by settings.json
runtime:
  name: nodejs
  options:
    typescript: false
