name: machine-python
description: A VM and its application, with `machine` and no resource options
runtime: python
