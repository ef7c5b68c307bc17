name: packaged-go
description: Uses the packed SDK
runtime:
  name: go
  options:
    binary: ./program
