package packaged;

import com.pulumi.Context;
import com.pulumi.Pulumi;
import com.pulumi.asset.AssetArchive;
import com.pulumi.asset.FileAsset;
import com.pulumi.asset.StringAsset;
import com.pulumi.core.Output;
import com.pulumi.docker.Container;
import com.pulumi.docker.ContainerArgs;
import com.pulumi.docker.Provider;
import com.pulumi.docker.ProviderArgs;
import com.pulumi.docker.Volume;
import com.pulumi.docker.VolumeArgs;
import com.pulumi.resources.CustomResourceOptions;
import com.pulumi.ssh.*;
import com.pulumi.ssh.inputs.ConnectionArgs;
import com.pulumi.ssh.inputs.DockerTargetArgs;
import com.pulumi.ssh.inputs.SocksArgs;
import com.pulumi.ssh.inputs.WaitForSshArgs;
import java.util.List;
import java.util.Map;

public class App {
    public static void main(String[] args) {
        Pulumi.run(App::deploy);
    }

    private static void deploy(Context ctx) {
        var config = ctx.config();
        var connection = ConnectionArgs.builder()
            .host(config.require("host"))
            .port(config.requireInteger("port"))
            .privateKeyPath(config.require("keyPath"))
            .build();

        var waited = SshFunctions.waitForSsh(WaitForSshArgs.builder().connection(connection).build());
        ctx.export("hostKey", waited.applyValue(result -> result.hostKey()));
        ctx.export("port", new SshReady("ready", SshReadyArgs.builder().connection(connection).build()).port());

        var site = new SshDirectory("site", SshDirectoryArgs.builder()
            .connection(connection).source("site").path("site").exclude("*.map").build());
        var note = new SshFile("note", SshFileArgs.builder()
            .connection(connection).content(Output.ofSecret("note\n")).path("note").build());
        var gather = new SshCommand("gather", SshCommandArgs.builder()
            .connection(connection)
            .environment(Output.tuple(site.path(), note.path()).applyValue(paths -> Map.of("SITE", paths.t1, "NOTE", paths.t2)))
            .stdin("input\n")
            .create("cat \"$SITE/page\" \"$NOTE\" - | tee gathered")
            .delete("rm gathered")
            .triggers(site.digest().applyValue(List::<Object>of))
            .build());
        ctx.export("gathered", gather.stdout());
        ctx.export("noteDigest", note.digest());

        var logo = new SshFile("logo", SshFileArgs.builder()
            .connection(connection).asset(new StringAsset("logo\n")).path("logo").build());
        var archive = new AssetArchive(Map.of("deep/page", new FileAsset("site/page")));
        new SshDirectory("bundle", SshDirectoryArgs.builder().connection(connection).archive(archive).path("bundle").build());
        ctx.export("readBack", new SshRead("logo", SshReadArgs.builder().connection(connection).path(logo.path()).build()).content());

        var tunnel = new SshTunnel("docker", SshTunnelArgs.builder()
            .connection(connection).docker(DockerTargetArgs.Empty).socks(SocksArgs.Empty).build());
        ctx.export("socksUrl", tunnel.socksUrl());
        var provider = new Provider("remote", ProviderArgs.builder().host(tunnel.dockerHost()).build());
        var remote = CustomResourceOptions.builder().provider(provider).build();
        new Volume("data", VolumeArgs.builder().name("packaged").build(), remote);
        var image = new SshDockerImage("app", SshDockerImageArgs.builder().connection(connection).image("app:dev").build());
        new Container("app", ContainerArgs.builder().name("app").image(image.imageId()).networkMode("host").build(), remote);
    }
}
