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
      docker: {}
      socks: {}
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
  image:
    type: ssh:SshDockerImage
    properties:
      connection: ${connection}
      image: app:dev
  app:
    type: docker:Container
    properties:
      name: app
      image: ${image.imageId}
      networkMode: host
    options:
      provider: ${remote}
  site:
    type: ssh:SshDirectory
    properties:
      connection: ${connection}
      source: site
      path: site
      exclude: ["*.map"]
  note:
    type: ssh:SshFile
    properties:
      connection: ${connection}
      content:
        fn::secret: "note\n"
      path: note
  gather:
    type: ssh:SshCommand
    properties:
      connection: ${connection}
      environment:
        SITE: ${site.path}
        NOTE: ${note.path}
      stdin: "input\n"
      create: cat "$SITE/page" "$NOTE" - | tee gathered
      delete: rm gathered
      triggers:
        - ${site.digest}
  logo:
    type: ssh:SshFile
    properties:
      connection: ${connection}
      asset:
        fn::stringAsset: "logo\n"
      path: logo
  bundle:
    type: ssh:SshDirectory
    properties:
      connection: ${connection}
      archive:
        fn::assetArchive:
          deep/page:
            fn::fileAsset: site/page
      path: bundle
  read:
    type: ssh:SshRead
    properties:
      connection: ${connection}
      path: ${logo.path}

outputs:
  readBack: ${read.content}
  socksUrl: ${tunnel.socksUrl}
  gathered: ${gather.stdout}
  noteDigest: ${note.digest}
  hostKey: ${waited.hostKey}
