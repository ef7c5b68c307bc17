// Runs a container on a host that may still be booting.
package main

import (
	"github.com/pulumi/pulumi-docker/sdk/v5/go/docker"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"pulumi-ssh/sdk/go/ssh"
)

func main() {
	pulumi.Run(deploy)
}

func deploy(ctx *pulumi.Context) error {
	settings := config.New(ctx, "")

	// With a cloud provider, the host is an output of the server, such as server.Ipv4Address.
	tunnel, err := ssh.NewSshTunnel(ctx, "docker", &ssh.SshTunnelArgs{
		Connection: ssh.ConnectionArgs{
			Host:       pulumi.String(settings.Require("host")),
			PrivateKey: settings.RequireSecret("privateKey"),
		},
		// With a cloud provider, this is server.ID(), and a replaced VM then gets everything again.
		Machine: pulumi.String(settings.Get("machine")),
	})
	if err != nil {
		return err
	}
	provider, err := docker.NewProvider(ctx, "remote", &docker.ProviderArgs{Host: tunnel.DockerHost})
	if err != nil {
		return err
	}
	remote := pulumi.Provider(provider)

	image, err := docker.NewRemoteImage(ctx, "busybox", &docker.RemoteImageArgs{
		Name:        pulumi.String("busybox:latest"),
		KeepLocally: pulumi.Bool(true),
	}, remote)
	if err != nil {
		return err
	}
	network, err := docker.NewNetwork(ctx, "backend", nil, remote)
	if err != nil {
		return err
	}
	web, err := docker.NewContainer(ctx, "web", &docker.ContainerArgs{
		Image:       image.ImageId,
		Command:     pulumi.ToStringArray([]string{"httpd", "-f"}),
		NetworkMode: network.Name,
	}, remote)
	if err != nil {
		return err
	}

	ctx.Export("containerName", web.Name)
	ctx.Export("hostKey", tunnel.HostKey)
	return nil
}
