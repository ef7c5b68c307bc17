package main

import (
	"encoding/json"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"pulumi-ssh/sdk/go/ssh"
)

func main() { pulumi.Run(run) }

func run(ctx *pulumi.Context) error {
	var settings struct {
		Host    ssh.Connection
		Bastion ssh.JumpHost
	}
	text, err := os.ReadFile("settings.json")
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &settings); err != nil {
		return err
	}
	host, bastion := settings.Host, settings.Bastion
	host.Proxy = &bastion

	if err := waitWithRetries(ctx, host); err != nil {
		return err
	}

	connection := ssh.ConnectionArgs{
		Host:       pulumi.String(host.Host),
		Port:       pulumi.IntPtrFromPtr(host.Port),
		PrivateKey: pulumi.StringPtrFromPtr(host.PrivateKey),
		Proxy: ssh.JumpHostArgs{
			Host:       pulumi.String(bastion.Host),
			Port:       pulumi.IntPtrFromPtr(bastion.Port),
			PrivateKey: pulumi.StringPtrFromPtr(bastion.PrivateKey),
		},
	}
	waited := ssh.WaitForSshOutput(ctx, ssh.WaitForSshOutputArgs{Connection: connection, TimeoutSeconds: pulumi.Float64(0)})
	ctx.Export("hostKey", waited.HostKey())

	if err := copyAndGather(ctx, connection); err != nil {
		return err
	}

	if err := copyAssetsAndRead(ctx, connection); err != nil {
		return err
	}

	tunnel, err := ssh.NewSshTunnel(ctx, "docker", &ssh.SshTunnelArgs{Connection: connection})
	if err != nil {
		return err
	}
	return newVolume(ctx, tunnel.DockerHost)
}

func copyAndGather(ctx *pulumi.Context, connection ssh.ConnectionArgs) error {
	site, err := ssh.NewSshDirectory(ctx, "site", &ssh.SshDirectoryArgs{
		Connection: connection,
		Source:     pulumi.String("site"),
		Path:       pulumi.String("site"),
		Exclude:    pulumi.ToStringArray([]string{"*.map"}),
	})
	if err != nil {
		return err
	}
	note, err := ssh.NewSshFile(ctx, "note", &ssh.SshFileArgs{
		Connection: connection,
		Content:    pulumi.ToSecret(pulumi.String("note\n")).(pulumi.StringOutput),
		Path:       pulumi.String("note"),
	})
	if err != nil {
		return err
	}
	gather, err := ssh.NewSshCommand(ctx, "gather", &ssh.SshCommandArgs{
		Connection:  connection,
		Environment: pulumi.StringMap{"SITE": site.Path, "NOTE": note.Path},
		Stdin:       pulumi.String("input\n"),
		Create:      pulumi.String(`cat "$SITE/page" "$NOTE" - | tee gathered`),
		Delete:      pulumi.String("rm gathered"),
		Triggers:    pulumi.Array{site.Digest},
	})
	if err != nil {
		return err
	}
	ctx.Export("gathered", gather.Stdout)
	ctx.Export("noteDigest", note.Digest)
	return nil
}

func copyAssetsAndRead(ctx *pulumi.Context, connection ssh.ConnectionArgs) error {
	logo, err := ssh.NewSshFile(ctx, "logo", &ssh.SshFileArgs{
		Connection: connection,
		Asset:      pulumi.NewStringAsset("logo\n"),
		Path:       pulumi.String("logo"),
	})
	if err != nil {
		return err
	}
	read, err := ssh.NewSshRead(ctx, "logo", &ssh.SshReadArgs{Connection: connection, Path: logo.Path})
	if err != nil {
		return err
	}
	ctx.Export("readBack", read.Content)
	_, err = ssh.NewSshDirectory(ctx, "bundle", &ssh.SshDirectoryArgs{
		Connection: connection,
		Archive:    pulumi.NewAssetArchive(map[string]any{"deep/page": pulumi.NewFileAsset("site/page")}),
		Path:       pulumi.String("bundle"),
	})
	return err
}

func waitWithRetries(ctx *pulumi.Context, connection ssh.Connection) error {
	for failures := 0; ; failures++ {
		result, err := ssh.WaitForSsh(ctx, &ssh.WaitForSshArgs{Connection: connection, TimeoutSeconds: pulumi.Float64Ref(1)})
		if err == nil {
			ctx.Export("ready", pulumi.Bool(result.Ready))
			ctx.Export("failures", pulumi.Int(failures))
			return nil
		}
		if failures == 60 {
			return err
		}
		if err := ctx.Log.Info("caught: "+err.Error(), nil); err != nil {
			return err
		}
	}
}

// By type token, which spares the test from downloading and compiling Docker's SDK.
func newVolume(ctx *pulumi.Context, dockerHost pulumi.StringOutput) error {
	var provider struct{ pulumi.ProviderResourceState }
	if err := ctx.RegisterResource("pulumi:providers:docker", "remote", pulumi.Map{"host": dockerHost}, &provider); err != nil {
		return err
	}
	var volume struct{ pulumi.CustomResourceState }
	inputs := pulumi.Map{"name": pulumi.String("packaged")}
	return ctx.RegisterResource("docker:index/volume:Volume", "data", inputs, &volume, pulumi.Provider(&provider))
}
