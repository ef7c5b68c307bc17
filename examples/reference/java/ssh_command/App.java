package ssh_command;

import com.pulumi.Pulumi;
import com.pulumi.ssh.SshCommand;
import com.pulumi.ssh.SshCommandArgs;
import com.pulumi.ssh.inputs.ConnectionArgs;
import com.pulumi.ssh.inputs.UntilArgs;
import java.util.Map;

public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var connection = ConnectionArgs.builder().host("203.0.113.7").user("ubuntu").privateKeyPath("~/.ssh/id_ed25519").build();
            var machine = "vm-4711"; // server.id(), if this stack creates the VM
            new SshCommand("upgrade", SshCommandArgs.builder()
                .connection(connection)
                .machine(machine)
                .sudo(true)
                .until(UntilArgs.builder().command("apt-get update --error-on=any").build())
                .create("apt-get -o DPkg::Lock::Timeout=600 upgrade -y")
                .environment(Map.of("DEBIAN_FRONTEND", "noninteractive"))
                .reboot("if-required")
                .build());
        });
    }
}
