package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"pulumi-ssh/sdk/go/ssh"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		ready, err := ssh.WaitForSsh(ctx, &ssh.WaitForSshArgs{
			Connection: ssh.Connection{Host: "203.0.113.7"},
			Until:      &ssh.Until{CloudInit: pulumi.BoolRef(true)},
		})
		if err != nil {
			return err
		}
		ctx.Export("hostKey", pulumi.StringPtrFromPtr(ready.HostKey))
		return nil
	})
}
