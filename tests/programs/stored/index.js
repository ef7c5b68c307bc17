"use strict";
const assert = require("node:assert");
const { spawnSync } = require("node:child_process");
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
    const tls = inputs.docker?.listen ? { caMaterial, certMaterial, keyMaterial } : {};
    return { provider: new docker.Provider(name, { host, ...tls }) };
}

new ssh.SshReady("ready", { connection, triggers, until: { command: "echo booted" } });

const jumpHosts = [reaching(settings.bastion)];
const bySocket = dockerProvider("socket", { connection: { ...connection, jumpHosts }, triggers });
const image = new docker.RemoteImage("busybox", { name: "busybox:latest", keepLocally: true }, bySocket);
new docker.Container("web", { name: "web", image: image.imageId, command: ["sleep", "100000"] }, bySocket);
new docker.Volume("by-socket", { name: "by-socket" }, bySocket);

// Every local port is below those that other tests' tunnels choose from.
const byTls = dockerProvider("tls", { connection, triggers, localPort: 19010, docker: { listen: "tcp", command: "docker" } });
new docker.Volume("by-tls", { name: "by-tls" }, byTls);

async function greeting(port, host) {
    const socket = net.connect(port, host);
    const [line] = await once(socket, "data");
    socket.destroy();
    return line;
}

// It leads to the server's own sshd, which speaks first.
const tcp = { host: connection.host, port: connection.port };
const plain = new ssh.SshTunnel("tcp", { connection, triggers, tcp, localPort: 19011, reconnectSeconds: 60, allowOtherUsers: true });
pulumi.all([plain.localHost, plain.localPort]).apply(async ([host, port]) => {
    await pulumi.log.info(`the TCP tunnel says ${await greeting(port, host)}`);
});

// The lab's cloud has no VM that outlives a test, so another of its resources stands for one.
const machine = new pulumi.CustomResource("cloud:index:Record", "vm", { text: "vm" }).id;
new ssh.SshReady("ready-on-machine", { connection, machine, timeoutSeconds: 120, pollSeconds: 1 });

const sshd = { ...tcp, localPort: 19012 };
const tied = dockerProvider("tied", { connection, machine, docker: { socketPath: "/run/docker.sock" }, forwards: { sshd } });
new docker.Volume("with-vm", { name: "with-vm" }, tied);

const forwards = { gate: { host: settings.bastion.host, port: settings.bastion.port, localPort: 19013 } };
const network = new ssh.SshTunnel("network", { connection, triggers, forwards, socks: { localPort: 19014 } });
pulumi.all([network.localHost, network.localPorts.gate, network.socksUrl]).apply(async ([host, port, proxy]) => {
    await pulumi.log.info(`the forward says ${await greeting(port, host)}`);
    // sshd's greeting is no HTTP reply, which curl shows only as HTTP 0.9.
    const options = ["--silent", "--http0.9", "--proxy", proxy, `http://${tcp.host}:${tcp.port}`];
    await pulumi.log.info(`the proxy says ${spawnSync("curl", options).stdout}`);
});

const waiting = { until: { command: "true" }, timeoutSeconds: 120, pollSeconds: 1 };
const asRoot = { connection, machine, ...waiting, sudo: true, sudoUser: "root", sudoPassword: "never asked for" };
const site = new ssh.SshDirectory("site", {
    ...asRoot,
    source: "site",
    path: "/run/app/site",
    exclude: ["*.map"],
    mode: "0640",
    owner: "1234",
    group: "4321",
});
new ssh.SshFile("secret", { connection, machine, content: pulumi.secret("secret\n"), path: "/run/app/etc/secret" });
new ssh.SshFile("page", { ...asRoot, source: "site/page", path: "/run/app/page", mode: "0755", owner: "1234", group: "4321" });

new ssh.SshCommand("setup", {
    ...asRoot,
    directory: site.path,
    environment: { LOG: "/run/commands" },
    stdin: "input\n",
    create: 'echo create >>"$LOG"; cat',
    update: 'echo update >>"$LOG"',
    delete: 'echo delete >>"$LOG"',
    triggers: [site.digest],
    reboot: "if-required",
    check: "true",
    logging: "stdoutAndStderr",
});

const app = new ssh.SshDockerImage("app", { ...asRoot, image: "stored:1", name: "app:1", docker: { command: "docker" }, keep: 2 });

const asset = new pulumi.asset.StringAsset("setting\n");
const activate = "echo activate >>/run/activations";
const config = new ssh.SshFile("asset", { ...asRoot, asset, path: "/run/app/etc/asset", activate });
const archive = new pulumi.asset.AssetArchive({ "conf.d/asset": asset });
new ssh.SshDirectory("archive", { ...asRoot, archive, path: "/run/app/archive", activate });

new ssh.SshRead("file", { ...asRoot, path: config.path, secret: false, triggers });
new ssh.SshRead("command", { connection, machine, command: "echo token" });

new ssh.SshCompose("shop", {
    ...asRoot,
    source: "shop",
    path: "/run/app/shop",
    exclude: ["*.md"],
    files: ["compose.yaml"],
    project: "shop",
    profiles: ["web"],
    environment: { IMAGE: app.name },
    healthSeconds: 60,
    triggers,
});
