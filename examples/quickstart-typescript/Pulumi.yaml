name: quickstart-typescript
description: Takes a new VM to a running Compose project, with an image from this machine
runtime: nodejs
