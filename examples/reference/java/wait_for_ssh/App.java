package wait_for_ssh;

import com.pulumi.Pulumi;
import com.pulumi.ssh.SshFunctions;
import com.pulumi.ssh.inputs.ConnectionArgs;
import com.pulumi.ssh.inputs.UntilArgs;
import com.pulumi.ssh.inputs.WaitForSshArgs;

public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var connection = ConnectionArgs.builder().host("203.0.113.7").user("ubuntu").privateKeyPath("~/.ssh/id_ed25519").build();
            var until = UntilArgs.builder().cloudInit(true).build();
            var waited = SshFunctions.waitForSsh(WaitForSshArgs.builder().connection(connection).until(until).build());
            ctx.export("hostKey", waited.applyValue(result -> result.hostKey()));
        });
    }
}
