"use strict";
const assert = require("node:assert");
const { once } = require("node:events");
const fs = require("node:fs");
const net = require("node:net");
const docker = require("@pulumi/docker");
const pulumi = require("@pulumi/pulumi");
const ssh = require("pulumi-ssh");

// `server` and `bastion` are { host, port, privateKey, privateHostKey }. State keeps them, encrypted,
// so that a test can build the same machines again.
const settings = JSON.parse(fs.readFileSync("settings.json", "utf8"));
exports.settings = pulumi.secret(settings);

const reaching = ({ host, port, privateKey }) => ({ host, port, privateKey });
const connection = reaching(settings.server);
const triggers = ["vm-1"];

function dockerProvider(name, inputs) {
    const { dockerHost, caMaterial, certMaterial, keyMaterial } = new ssh.SshTunnel(name, inputs);
    const host = dockerHost.apply((host) => {
        assert.ok(host, "with no host, the Docker provider would use this computer's daemon");
        return host;
    });
    const tls = inputs.docker ? { caMaterial, certMaterial, keyMaterial } : {};
    return { provider: new docker.Provider(name, { host, ...tls }) };
}

new ssh.SshReady("ready", { connection, triggers, until: { command: "echo booted" } });

const jumpHosts = [reaching(settings.bastion)];
const bySocket = dockerProvider("socket", { connection: { ...connection, jumpHosts }, triggers });
const image = new docker.RemoteImage("busybox", { name: "busybox:latest", keepLocally: true }, bySocket);
new docker.Container("web", { name: "web", image: image.imageId, command: ["sleep", "100000"] }, bySocket);
new docker.Volume("by-socket", { name: "by-socket" }, bySocket);

const byTls = dockerProvider("tls", { connection, triggers, docker: { listen: "tcp", command: "docker" } });
new docker.Volume("by-tls", { name: "by-tls" }, byTls);

// It leads to the server's own sshd, which speaks first.
const tcp = { host: connection.host, port: connection.port };
const plain = new ssh.SshTunnel("tcp", { connection, triggers, tcp, reconnectSeconds: 60 });
pulumi.all([plain.localHost, plain.localPort]).apply(async ([host, port]) => {
    const socket = net.connect(port, host);
    const [greeting] = await once(socket, "data");
    socket.destroy();
    await pulumi.log.info(`the TCP tunnel says ${greeting}`);
});
