package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"pulumi-ssh/sdk/go/ssh"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		image, err := ssh.NewSshDockerImage(ctx, "app", &ssh.SshDockerImageArgs{
			Connection: ssh.ConnectionArgs{Host: pulumi.String("203.0.113.7"), User: pulumi.String("ubuntu")},
			Image:      pulumi.String("app:dev"),
		})
		if err != nil {
			return err
		}
		ctx.Export("imageId", image.ImageId)
		return nil
	})
}
