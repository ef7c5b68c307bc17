import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const config = new pulumi.Config();
const connection = { host: config.require("host"), privateKey: config.requireSecret("privateKey") };

const ready = new ssh.SshReady("server", {
    connection,
    machine: config.get("machine"),
    until: { docker: true, command: "docker image inspect busybox:latest" },
    timeoutSeconds: 300,
});

// A resource that uses an output of `ready`, or has it in `dependsOn`, starts after the wait.
export const fingerprint = ready.hostKeyFingerprint;
