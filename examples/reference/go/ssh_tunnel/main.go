package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"pulumi-ssh/sdk/go/ssh"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		tunnel, err := ssh.NewSshTunnel(ctx, "docker", &ssh.SshTunnelArgs{
			Connection: ssh.ConnectionArgs{Host: pulumi.String("203.0.113.7")},
			Machine:    pulumi.String("vm-4711"), // server.ID(), if this stack creates the VM
		})
		if err != nil {
			return err
		}
		ctx.Export("dockerHost", tunnel.DockerHost)
		return nil
	})
}
