name: bastion-typescript
description: Waits for several hosts behind one bastion
runtime: nodejs
