import * as ssh from "pulumi-ssh";

const connection = { host: "203.0.113.7", user: "ubuntu", privateKeyPath: "~/.ssh/id_ed25519" };
const shop = new ssh.SshCompose("shop", { connection, source: "./deploy", path: "~/shop", environment: { TAG: "1.4" } });
export const digest = shop.digest;
