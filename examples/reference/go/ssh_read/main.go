package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"pulumi-ssh/sdk/go/ssh"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		fact, err := ssh.NewSshRead(ctx, "fact", &ssh.SshReadArgs{
			Connection: ssh.ConnectionArgs{Host: pulumi.String("203.0.113.7"), User: pulumi.String("ubuntu")},
			Command:    pulumi.String("uname -m"),
			Secret:     pulumi.Bool(false),
		})
		if err != nil {
			return err
		}
		ctx.Export("architecture", fact.Content)
		return nil
	})
}
