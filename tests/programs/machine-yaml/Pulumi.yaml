name: machine-yaml
description: A VM and its application, with `machine` and no resource options
runtime: yaml

config:
  publicKey: { type: string }
  privateKey: { type: string }
  image: { type: string }
  deleteFirst: { type: boolean }

resources:
  server:
    type: cloud:index:Vm
    properties:
      publicKey: ${publicKey}
      image: ${image}
      deleteFirst: ${deleteFirst}
  docker:
    type: ssh:SshTunnel
    properties:
      connection:
        host: ${server.address}
        port: ${server.port}
        privateKey: ${privateKey}
      machine: ${server.id}
      timeoutSeconds: 0
  remote:
    type: pulumi:providers:docker
    properties:
      host: ${docker.dockerHost}

  busybox:
    type: docker:RemoteImage
    properties:
      name: busybox:latest
    options:
      provider: ${remote}
  backend:
    type: docker:Network
    properties:
      name: backend
    options:
      provider: ${remote}
  data:
    type: docker:Volume
    properties:
      name: data
    options:
      provider: ${remote}
  web:
    type: docker:Container
    properties:
      name: web
      image: ${busybox.imageId}
      command: [sleep, "100000"]
      networkMode: ${backend.name}
      volumes:
        - volumeName: ${data.name}
          containerPath: /data
    options:
      provider: ${remote}
