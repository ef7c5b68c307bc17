name: packaged-typescript
description: Uses the packed SDK with a connection written for pulumi-command
runtime:
  name: nodejs
  options:
    typescript: false # the test runs tsc itself, which checks the types too
