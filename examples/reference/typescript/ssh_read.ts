import * as ssh from "pulumi-ssh";

const connection = { host: "203.0.113.7", user: "ubuntu", privateKeyPath: "~/.ssh/id_ed25519" };
const fact = new ssh.SshRead("fact", { connection, command: "uname -m", secret: false });
export const architecture = fact.content;
