package app;

import com.pulumi.Context;
import com.pulumi.Pulumi;
import com.pulumi.docker.Container;
import com.pulumi.docker.ContainerArgs;
import com.pulumi.docker.Provider;
import com.pulumi.docker.ProviderArgs;
import com.pulumi.docker.RemoteImage;
import com.pulumi.docker.RemoteImageArgs;
import com.pulumi.resources.CustomResourceOptions;
import com.pulumi.ssh.SshTunnel;
import com.pulumi.ssh.SshTunnelArgs;
import com.pulumi.ssh.inputs.ConnectionArgs;

/** Runs a container on a host that may still be booting. */
public class App {
    public static void main(String[] args) {
        Pulumi.run(App::deploy);
    }

    private static void deploy(Context ctx) {
        var config = ctx.config();

        // With a cloud provider, the host is an output of the server, such as server.ipv4Address().
        var connection = ConnectionArgs.builder()
            .host(config.require("host"))
            .privateKey(config.requireSecret("privateKey"))
            .build();
        // With a cloud provider, this is server.id(), and a replaced VM then gets everything again.
        var machine = config.get("machine").orElse("");
        var tunnel = new SshTunnel("docker", SshTunnelArgs.builder().connection(connection).machine(machine).build());
        var provider = new Provider("remote", ProviderArgs.builder().host(tunnel.dockerHost()).build());

        var remote = CustomResourceOptions.builder().provider(provider).build();
        var image = new RemoteImage("busybox", RemoteImageArgs.builder().name("busybox:latest").keepLocally(true).build(), remote);
        var web = new Container("web", ContainerArgs.builder().image(image.imageId()).command("httpd", "-f").build(), remote);

        ctx.export("containerName", web.name());
        ctx.export("hostKey", tunnel.hostKey());
    }
}
