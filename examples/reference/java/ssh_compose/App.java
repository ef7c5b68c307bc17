package ssh_compose;

import com.pulumi.Pulumi;
import com.pulumi.ssh.SshCompose;
import com.pulumi.ssh.SshComposeArgs;
import com.pulumi.ssh.inputs.ConnectionArgs;
import java.util.Map;

public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var connection = ConnectionArgs.builder().host("203.0.113.7").user("ubuntu").privateKeyPath("~/.ssh/id_ed25519").build();
            var shop = new SshCompose("shop", SshComposeArgs.builder()
                .connection(connection).source("./deploy").path("~/shop").environment(Map.of("TAG", "1.4")).build());
            ctx.export("digest", shop.digest());
        });
    }
}
