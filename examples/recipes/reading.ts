import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const config = new pulumi.Config();
const connection = { host: config.require("host"), privateKey: config.requireSecret("privateKey") };

export const token = new ssh.SshRead("token", { connection, sudo: true, path: "/var/lib/app/token" }).content;
const uname = new ssh.SshRead("uname", { connection, command: "uname -m", secret: false });
export const architecture = uname.content.apply((line) => line.trim());
