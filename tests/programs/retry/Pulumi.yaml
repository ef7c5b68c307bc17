name: retry
description: Catches a timeout of waitForSsh and calls it again
runtime:
  name: nodejs
  options:
    typescript: false
