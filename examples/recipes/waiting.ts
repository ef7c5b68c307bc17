import * as command from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

export function runWhenReady(connection: command.types.input.remote.ConnectionArgs, server: pulumi.CustomResource) {
    const ready = new ssh.SshReady("server", { connection, until: { cloudInit: true }, machine: server.id });
    return new command.remote.Command("uptime", { connection, create: "uptime" }, { dependsOn: ready });
}

export async function waitPatiently(connection: ssh.types.input.Connection): Promise<ssh.WaitForSshResult> {
    for (let round = 1; ; round++) {
        try {
            return await ssh.waitForSsh({ connection, timeoutSeconds: 60 });
        } catch (error) {
            if (round === 5) throw error;
            await pulumi.log.warn(`still not up after round ${round}`);
        }
    }
}
