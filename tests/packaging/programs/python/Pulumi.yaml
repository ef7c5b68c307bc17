name: packaged-python
description: Uses the packed SDK with a connection written for pulumi-command
runtime:
  name: python
  options:
    virtualenv: venv
