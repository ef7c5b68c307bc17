name: machine-typescript
description: A VM and its application, with `machine` and no resource options
runtime: nodejs
