name: planned
description: Passes on outputs that are secret, and unknown in a preview
runtime:
  name: nodejs
  options:
    typescript: false
