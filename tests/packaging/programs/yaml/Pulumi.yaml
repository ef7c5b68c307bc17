name: packaged-yaml
description: Uses the package after `pulumi package add`
runtime: yaml

config:
  host: { type: string }
  port: { type: integer }
  keyPath: { type: string }

variables:
  connection:
    host: ${host}
    port: ${port}
    privateKeyPath: ${keyPath}
  waited:
    fn::invoke:
      function: ssh:waitForSsh
      arguments:
        connection: ${connection}

resources:
  tunnel:
    type: ssh:SshTunnel
    properties:
      connection: ${connection}
  remote:
    type: pulumi:providers:docker
    properties:
      host: ${tunnel.dockerHost}
  data:
    type: docker:Volume
    properties:
      name: packaged
    options:
      provider: ${remote}

outputs:
  hostKey: ${waited.hostKey}
