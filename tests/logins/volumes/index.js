"use strict";
const fs = require("node:fs");
const docker = require("@pulumi/docker");
const ssh = require("pulumi-ssh");

const { connections } = JSON.parse(fs.readFileSync("settings.json", "utf8"));

for (const [name, connection] of Object.entries(connections)) {
    const tunnel = new ssh.SshTunnel(name, { connection, timeoutSeconds: 30, reconnectSeconds: 30 });
    const provider = new docker.Provider(name, { host: tunnel.dockerHost });
    new docker.Volume(name, { name }, { provider });
}
