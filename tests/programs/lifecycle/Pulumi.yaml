name: lifecycle
description: VMs, tunnels and containers, shaped by settings.json
runtime:
  name: nodejs
  options:
    typescript: false
