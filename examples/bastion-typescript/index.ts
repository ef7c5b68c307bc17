import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const config = new pulumi.Config();
const hosts = config.requireObject<Record<string, string>>("hosts");
const privateKey = config.requireSecret("privateKey");

// Each hop has its own credentials. All the waits share one connection to the bastion.
const bastion = { host: config.require("bastion"), privateKey: config.requireSecret("bastionKey") };

export const hostKeys: Record<string, pulumi.Output<string>> = {};
for (const [name, host] of Object.entries(hosts)) {
    const ready = new ssh.SshReady(name, { connection: { host, privateKey, proxy: bastion } });
    // A resource that uses an output of `ready`, or depends on it, waits for that host alone.
    hostKeys[name] = ready.hostKey;
}
