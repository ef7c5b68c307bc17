name: deploy-app-typescript
description: Takes a new VM behind two bastions to a running container, with its config and a secret
runtime: nodejs
