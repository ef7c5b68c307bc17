import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const config = new pulumi.Config();
const connection = { host: config.require("host"), privateKey: config.requireSecret("privateKey") };

const greeting = new ssh.SshCommand("greeting", {
    connection,
    machine: config.get("machine"), // server.id, if this stack creates the VM
    environment: { GREETING: "Hello" },
    create: 'echo "$GREETING from $(uname -n)" | tee ~/greeting.txt',
    delete: "rm -f ~/greeting.txt",
});

export const printed = pulumi.unsecret(greeting.stdout);
