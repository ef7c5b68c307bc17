name: recipes
description: Runs one of the recipes of the manual
runtime:
  name: nodejs
  options:
    typescript: false
