import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const connection = { host: "203.0.113.7", user: "ubuntu", privateKeyPath: "~/.ssh/id_ed25519" };
const content = new pulumi.Config().requireSecret("env");
new ssh.SshFile("env", { connection, sudo: true, path: "/opt/app/.env", content, owner: "app" });
