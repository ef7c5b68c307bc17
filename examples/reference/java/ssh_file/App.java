package ssh_file;

import com.pulumi.Pulumi;
import com.pulumi.ssh.SshFile;
import com.pulumi.ssh.SshFileArgs;
import com.pulumi.ssh.inputs.ConnectionArgs;

public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var connection = ConnectionArgs.builder().host("203.0.113.7").user("ubuntu").privateKeyPath("~/.ssh/id_ed25519").build();
            var content = ctx.config().requireSecret("env");
            new SshFile("env", SshFileArgs.builder()
                .connection(connection).sudo(true).path("/opt/app/.env").content(content).owner("app").build());
        });
    }
}
