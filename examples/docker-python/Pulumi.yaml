name: docker-python
description: Runs a container on a host that may still be booting
runtime:
  name: python
  options:
    virtualenv: venv
