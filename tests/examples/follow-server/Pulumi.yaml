name: follow-server
description: Uses the stack transformation in examples/recipes
runtime:
  name: nodejs
  options:
    typescript: false
