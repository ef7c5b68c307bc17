package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"pulumi-ssh/sdk/go/ssh"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		_, err := ssh.NewSshFile(ctx, "env", &ssh.SshFileArgs{
			Connection: ssh.ConnectionArgs{Host: pulumi.String("203.0.113.7"), User: pulumi.String("ubuntu")},
			Sudo:       pulumi.Bool(true),
			Path:       pulumi.String("/opt/app/.env"),
			Content:    config.RequireSecret(ctx, "env"),
			Owner:      pulumi.String("app"),
		})
		return err
	})
}
