"use strict";
const fs = require("node:fs");
const docker = require("@pulumi/docker");
const pulumi = require("@pulumi/pulumi");
const ssh = require("pulumi-ssh");

// The inputs of each tunnel, by its name. Each forward of `services` leads to a Docker daemon, and gets a volume there.
const tunnels = JSON.parse(fs.readFileSync("settings.json", "utf8"));

for (const [name, inputs] of Object.entries(tunnels)) {
    const tunnel = new ssh.SshTunnel(name, inputs);
    exports[name] = { ports: tunnel.localPorts, socksUrl: tunnel.socksUrl };
    for (const forward of name === "services" ? Object.keys(inputs.forwards) : []) {
        const host = pulumi.interpolate`tcp://${tunnel.localHost}:${tunnel.localPorts[forward]}`;
        new docker.Volume(forward, { name: forward }, { provider: new docker.Provider(forward, { host }) });
    }
}
