"use strict";
const fs = require("node:fs");
const docker = require("@pulumi/docker");
const pulumi = require("@pulumi/pulumi");
const ssh = require("pulumi-ssh");

const settings = {
    // The name of the VM, and of its Docker provider. Docker resources keep their names when it changes.
    server: "server",
    vm: {},
    privateKey: undefined,
    containers: ["web"],
    containerOptions: {},
    // The tunnel's name and options.
    tunnel: "docker",
    tunnelOptions: {},
    // The inputs of further tunnels, by name.
    otherTunnels: {},
    // A file for `ssh -F`, to reach Docker by ssh:// instead of a tunnel.
    sshConfig: undefined,
    // { address, port } that a cloud:index:Attachment points at the VM, and whether the tunnel waits for that.
    floatingIp: undefined,
    awaitAttachment: true,
    hasMachine: false,
    // Inputs of a second VM, whose address the containers get.
    database: undefined,
    ...JSON.parse(fs.readFileSync("settings.json", "utf8")),
};

function makeVm(name, inputs, options) {
    return new pulumi.CustomResource("cloud:index:Vm", name, { ...inputs, address: undefined, port: undefined }, options);
}

function attach(options) {
    const inputs = { server: server.id, address: settings.floatingIp.address };
    return new pulumi.CustomResource("cloud:index:Attachment", "ip", inputs, options);
}

function providerInputs() {
    const { address, port } = settings.floatingIp ?? server;
    if (settings.sshConfig) {
        return { host: pulumi.interpolate`ssh://root@${address}:${port}`, sshOpts: ["-F", settings.sshConfig] };
    }
    const connection = { host: address, port, privateKey: settings.privateKey };
    const triggers = settings.floatingIp && settings.awaitAttachment ? [server.id, attach().id] : [server.id];
    const tunnel = new ssh.SshTunnel(settings.tunnel, { connection, triggers, machine: settings.hasMachine ? server.id : undefined }, settings.tunnelOptions);
    exports.dockerHost = tunnel.dockerHost;
    return { host: tunnel.dockerHost };
}

// The database comes first, so that the engine always meets it before the tunnel.
const database = settings.database && makeVm("database", settings.database);
const server = makeVm(settings.server, settings.vm, { dependsOn: database });
const provider = new docker.Provider(settings.server, providerInputs());

const onServer = { provider, replacementTrigger: server.id, deletedWith: server };
const image = new docker.RemoteImage("busybox", { name: "busybox:latest", keepLocally: true }, onServer);
const network = new docker.Network("backend", { name: "backend" }, onServer);
const volume = new docker.Volume("data", { name: "data" }, onServer);
const containers = settings.containers.map((name) => {
    const inputs = {
        name,
        image: image.imageId,
        command: ["sh", "-c", `echo ${name} has started; exec sleep 100000`],
        envs: database ? [pulumi.interpolate`DATABASE=${database.address}`] : undefined,
        networkMode: network.name,
        volumes: [{ volumeName: volume.name, containerPath: "/data" }],
    };
    return new docker.Container(name, inputs, { ...onServer, ...settings.containerOptions });
});

// An attachment that nothing waits for can come at any time. Here it always comes last.
if (settings.floatingIp && !settings.awaitAttachment) attach({ dependsOn: containers });

for (const [name, inputs] of Object.entries(settings.otherTunnels)) {
    exports[name] = new ssh.SshTunnel(name, inputs).dockerHost;
}
