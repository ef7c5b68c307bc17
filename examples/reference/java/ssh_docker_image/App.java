package ssh_docker_image;

import com.pulumi.Pulumi;
import com.pulumi.ssh.SshDockerImage;
import com.pulumi.ssh.SshDockerImageArgs;
import com.pulumi.ssh.inputs.ConnectionArgs;

public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var connection = ConnectionArgs.builder().host("203.0.113.7").user("ubuntu").privateKeyPath("~/.ssh/id_ed25519").build();
            var image = new SshDockerImage("app", SshDockerImageArgs.builder().connection(connection).image("app:dev").build());
            ctx.export("imageId", image.imageId());
        });
    }
}
