import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const config = new pulumi.Config();
const connection = {
    host: config.require("host"), // An address, a name, an ssh_config alias, or "user@address:port".
    privateKey: config.requireSecret("privateKey"),
};

const ready = new ssh.SshReady("server", { connection, machine: config.get("machine") });
export const login = pulumi.interpolate`${ready.user} at ${ready.host}, port ${ready.port}`;
