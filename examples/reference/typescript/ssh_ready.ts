import * as ssh from "pulumi-ssh";

const connection = { host: "203.0.113.7", user: "ubuntu", privateKeyPath: "~/.ssh/id_ed25519" };
const machine = "vm-4711"; // server.id, if this stack creates the VM
export const hostKey = new ssh.SshReady("vm", { connection, machine, until: { command: "test -e /run/ready" } }).hostKey;
