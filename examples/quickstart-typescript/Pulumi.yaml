name: quickstart-typescript
description: Takes a new VM to a running container, with an image and files from this machine
runtime: nodejs
