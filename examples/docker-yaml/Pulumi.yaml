name: docker-yaml
description: Runs a container on a host that may still be booting
runtime: yaml

config:
  host:
    type: string
  machine:
    type: string
    default: ""
  privateKey:
    type: string
    secret: true

resources:
  # With a cloud provider, the host is an output of the server, such as ${server.ipv4Address}.
  docker:
    type: ssh:SshTunnel
    properties:
      connection:
        host: ${host}
        privateKey: ${privateKey}
      # With a cloud provider, this is ${server.id}, and a replaced VM then gets everything again.
      machine: ${machine}
  remote:
    type: pulumi:providers:docker
    properties:
      host: ${docker.dockerHost}

  busybox:
    type: docker:RemoteImage
    properties:
      name: busybox:latest
      keepLocally: true
    options:
      provider: ${remote}
  backend:
    type: docker:Network
    options:
      provider: ${remote}
  web:
    type: docker:Container
    properties:
      image: ${busybox.imageId}
      command: [httpd, -f]
      networkMode: ${backend.name}
    options:
      provider: ${remote}

outputs:
  containerName: ${web.name}
  hostKey: ${docker.hostKey}
