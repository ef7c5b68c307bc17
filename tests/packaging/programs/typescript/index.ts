import * as fs from "node:fs";
import * as command from "@pulumi/command";
import * as docker from "@pulumi/docker";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

type Login = { host: string; port: number; user: string; privateKey: string };
const { host, bastion }: Record<string, Login> = JSON.parse(fs.readFileSync("settings.json", "utf8"));

// With the defaults that pulumi-command's SDK fills in.
const connection: pulumi.Input<command.types.input.remote.ConnectionArgs> =
    command.types.input.remote.connectionArgsProvideDefaults({ ...host, proxy: bastion });

/** Type-checked only, since pulumi-command's own plugin is not among the test tools. */
export function after(step: command.remote.Command): ssh.SshReady {
    return new ssh.SshReady("after", { connection: step.connection });
}

async function waitWithRetries(): Promise<{ ready: boolean; failures: number }> {
    for (let failures = 0; ; failures++) {
        try {
            const { ready } = await ssh.waitForSsh({ connection: { ...host, proxy: bastion }, timeoutSeconds: 1 });
            return { ready, failures };
        } catch (error) {
            if (failures === 60) throw error;
            await pulumi.log.info(`caught: ${error}`);
        }
    }
}

export const { ready, failures } = pulumi.output(waitWithRetries());
const afterRetries = ready.apply(() => connection);

export const hostKey = ssh.waitForSshOutput({ connection: afterRetries, timeoutSeconds: 0 }).hostKey;
const tunnel = new ssh.SshTunnel("docker", { connection });
const provider = new docker.Provider("remote", { host: tunnel.dockerHost });
new docker.Volume("data", { name: "packaged" }, { provider });

const site = new ssh.SshDirectory("site", { connection, source: "site", path: "site", exclude: ["*.map"] });
const note = new ssh.SshFile("note", { connection, content: pulumi.secret("note\n"), path: "note" });
const gather = new ssh.SshCommand("gather", {
    connection,
    environment: { SITE: site.path, NOTE: note.path },
    stdin: "input\n",
    create: 'cat "$SITE/page" "$NOTE" - | tee gathered',
    delete: "rm gathered",
    triggers: [site.digest],
});
const logo = new ssh.SshFile("logo", { connection, asset: new pulumi.asset.StringAsset("logo\n"), path: "logo" });
const archive = new pulumi.asset.AssetArchive({ "deep/page": new pulumi.asset.FileAsset("site/page") });
new ssh.SshDirectory("bundle", { connection, archive, path: "bundle" });

export const readBack = new ssh.SshRead("logo", { connection, path: logo.path }).content;
export const gathered = gather.stdout;
export const noteDigest = note.digest;
