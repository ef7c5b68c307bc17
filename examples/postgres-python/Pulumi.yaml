name: postgres-python
description: Queries a PostgreSQL server that only an SSH host can reach
runtime:
  name: python
  options:
    virtualenv: venv
