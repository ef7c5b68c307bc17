package ssh_ready;

import com.pulumi.Pulumi;
import com.pulumi.ssh.SshReady;
import com.pulumi.ssh.SshReadyArgs;
import com.pulumi.ssh.inputs.ConnectionArgs;
import com.pulumi.ssh.inputs.UntilArgs;

public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var connection = ConnectionArgs.builder().host("203.0.113.7").user("ubuntu").privateKeyPath("~/.ssh/id_ed25519").build();
            var machine = "vm-4711"; // server.id(), if this stack creates the VM
            var until = UntilArgs.builder().command("test -e /run/ready").build();
            var ready = new SshReady("vm", SshReadyArgs.builder().connection(connection).machine(machine).until(until).build());
            ctx.export("hostKey", ready.hostKey());
        });
    }
}
