import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const config = new pulumi.Config();
const connection = { host: config.require("host"), privateKey: config.requireSecret("privateKey") };
const machine = config.get("machine"); // server.id, if this stack creates the VM
const host = { connection, machine };

new ssh.SshFile("settings", { ...host, path: "~/app/settings.env", content: "PORT=8080\n" });
const site = new ssh.SshDirectory("site", { ...host, source: "./site", path: "~/app/site", exclude: ["*.map"] });

export const digest = site.digest;
