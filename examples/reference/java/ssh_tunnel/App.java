package ssh_tunnel;

import com.pulumi.Pulumi;
import com.pulumi.ssh.SshTunnel;
import com.pulumi.ssh.SshTunnelArgs;
import com.pulumi.ssh.inputs.ConnectionArgs;

public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var connection = ConnectionArgs.builder().host("203.0.113.7").user("ubuntu").privateKeyPath("~/.ssh/id_ed25519").build();
            var machine = "vm-4711"; // server.id(), if this stack creates the VM
            var tunnel = new SshTunnel("docker", SshTunnelArgs.builder().connection(connection).machine(machine).build());
            ctx.export("dockerHost", tunnel.dockerHost());
        });
    }
}
