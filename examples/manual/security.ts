import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const config = new pulumi.Config();
const connection = {
    host: config.require("host"),
    privateKey: config.requireSecret("privateKey"),
    hostKey: config.require("hostKey"), // The host's public key, or its "SHA256:" fingerprint.
};

// Secret content is encrypted in state, and only the file's owner can read it on the host.
const content = config.requireSecret("token");
new ssh.SshFile("token", { connection, machine: config.get("machine"), path: "~/app/token", content });
