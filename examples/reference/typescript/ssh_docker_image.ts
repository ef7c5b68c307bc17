import * as ssh from "pulumi-ssh";

const connection = { host: "203.0.113.7", user: "ubuntu", privateKeyPath: "~/.ssh/id_ed25519" };
export const imageId = new ssh.SshDockerImage("app", { connection, image: "app:dev" }).imageId;
