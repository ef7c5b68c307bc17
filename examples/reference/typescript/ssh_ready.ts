import * as ssh from "pulumi-ssh";

const connection = { host: "203.0.113.7", user: "ubuntu", privateKeyPath: "~/.ssh/id_ed25519" };
export const hostKey = new ssh.SshReady("vm", { connection, until: { command: "test -e /run/ready" } }).hostKey;
