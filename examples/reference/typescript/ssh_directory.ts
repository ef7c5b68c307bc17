import * as ssh from "pulumi-ssh";

const connection = { host: "203.0.113.7", user: "ubuntu", privateKeyPath: "~/.ssh/id_ed25519" };
const site = new ssh.SshDirectory("site", { connection, source: "./public", path: "~/site", exclude: ["*.map"] });
export const digest = site.digest;
