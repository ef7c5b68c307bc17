package ssh_directory;

import com.pulumi.Pulumi;
import com.pulumi.ssh.SshDirectory;
import com.pulumi.ssh.SshDirectoryArgs;
import com.pulumi.ssh.inputs.ConnectionArgs;

public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var connection = ConnectionArgs.builder().host("203.0.113.7").user("ubuntu").privateKeyPath("~/.ssh/id_ed25519").build();
            var site = new SshDirectory("site", SshDirectoryArgs.builder()
                .connection(connection).source("./public").path("~/site").exclude("*.map").build());
            ctx.export("digest", site.digest());
        });
    }
}
