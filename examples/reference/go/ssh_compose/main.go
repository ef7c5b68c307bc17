package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"pulumi-ssh/sdk/go/ssh"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		shop, err := ssh.NewSshCompose(ctx, "shop", &ssh.SshComposeArgs{
			Connection:  ssh.ConnectionArgs{Host: pulumi.String("203.0.113.7"), User: pulumi.String("ubuntu")},
			Source:      pulumi.String("./deploy"),
			Path:        pulumi.String("~/shop"),
			Environment: pulumi.StringMap{"TAG": pulumi.String("1.4")},
		})
		if err != nil {
			return err
		}
		ctx.Export("digest", shop.Digest)
		return nil
	})
}
