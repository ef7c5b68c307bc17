package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"pulumi-ssh/sdk/go/ssh"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		site, err := ssh.NewSshDirectory(ctx, "site", &ssh.SshDirectoryArgs{
			Connection: ssh.ConnectionArgs{Host: pulumi.String("203.0.113.7"), User: pulumi.String("ubuntu")},
			Source:     pulumi.String("./public"),
			Path:       pulumi.String("~/site"),
			Exclude:    pulumi.ToStringArray([]string{"*.map"}),
		})
		if err != nil {
			return err
		}
		ctx.Export("digest", site.Digest)
		return nil
	})
}
