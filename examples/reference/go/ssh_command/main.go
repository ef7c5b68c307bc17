package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"pulumi-ssh/sdk/go/ssh"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		_, err := ssh.NewSshCommand(ctx, "upgrade", &ssh.SshCommandArgs{
			Connection:  ssh.ConnectionArgs{Host: pulumi.String("203.0.113.7"), User: pulumi.String("ubuntu")},
			Machine:     pulumi.String("vm-4711"), // server.ID(), if this stack creates the VM
			Sudo:        pulumi.Bool(true),
			Until:       ssh.UntilArgs{Command: pulumi.String("apt-get update --error-on=any")},
			Create:      pulumi.String("apt-get -o DPkg::Lock::Timeout=600 upgrade -y"),
			Environment: pulumi.StringMap{"DEBIAN_FRONTEND": pulumi.String("noninteractive")},
			Reboot:      pulumi.String("if-required"),
		})
		return err
	})
}
