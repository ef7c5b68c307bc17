name: stored
description: Everything that the plugin keeps in state
runtime:
  name: nodejs
  options:
    typescript: false
