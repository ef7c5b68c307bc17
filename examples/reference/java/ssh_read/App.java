package ssh_read;

import com.pulumi.Pulumi;
import com.pulumi.ssh.SshRead;
import com.pulumi.ssh.SshReadArgs;
import com.pulumi.ssh.inputs.ConnectionArgs;

public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var connection = ConnectionArgs.builder().host("203.0.113.7").user("ubuntu").privateKeyPath("~/.ssh/id_ed25519").build();
            var fact = new SshRead("fact", SshReadArgs.builder()
                .connection(connection).command("uname -m").secret(false).build());
            ctx.export("architecture", fact.content());
        });
    }
}
