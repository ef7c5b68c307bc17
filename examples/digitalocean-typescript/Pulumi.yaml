name: digitalocean-typescript
description: A new droplet that installs Docker, and a container on it
runtime: nodejs
