"use strict";
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const docker = require("@pulumi/docker");
const pulumi = require("@pulumi/pulumi");
const ssh = require("pulumi-ssh");

const settings = {
    // Container names, by server name.
    servers: { server: ["web"] },
    // Inputs and options of each cloud:index:Vm.
    vm: {},
    vmOptions: {},
    // Where a machine outside the stack is, as { address, port }. No Vm is made then.
    machine: undefined,
    // Deliberately not marked secret.
    privateKey: undefined,
    // Further inputs and options of each tunnel. null leaves out the tunnel and all of Docker.
    tunnel: {},
    tunnelOptions: {},
    // Further inputs of an SshReady on each server, if there is to be one.
    ready: undefined,
    // A file for `ssh -F`, to reach Docker by ssh:// instead of a tunnel.
    sshConfig: undefined,
    // Whether Docker resources take the options documented for replacing a VM.
    followServer: false,
    ...JSON.parse(fs.readFileSync("settings.json", "utf8")),
};

function makeServer(name) {
    if (settings.machine) return { id: name, ...settings.machine };
    const properties = { ...settings.vm, address: undefined, port: undefined };
    return new pulumi.CustomResource("cloud:index:Vm", name, properties, settings.vmOptions);
}

// Holds the operation, with its tunnel open, until the file named by LAB_GATE exists.
async function passGate(dockerHost) {
    const gate = process.env.LAB_GATE;
    if (gate) {
        await pulumi.log.info("at the gate");
        while (!fs.existsSync(gate)) await sleep(50);
    }
    return dockerHost;
}

function makeProvider(name, server, connection) {
    if (settings.sshConfig) {
        const host = pulumi.interpolate`ssh://root@${server.address}:${server.port}`;
        return new docker.Provider(name, { host, sshOpts: ["-F", settings.sshConfig] });
    }
    const inputs = { connection, triggers: [server.id], ...settings.tunnel };
    const tunnel = new ssh.SshTunnel(name, inputs, settings.tunnelOptions);
    exports[`${name}DockerHost`] = tunnel.dockerHost;
    exports[`${name}HostKey`] = tunnel.hostKey;
    return new docker.Provider(name, { host: tunnel.dockerHost.apply(passGate) });
}

function deploy(name, containers, options) {
    const image = new docker.RemoteImage(name, { name: "busybox:latest", keepLocally: true }, options);
    const network = new docker.Network(name, { name: "backend" }, options);
    const volume = new docker.Volume(name, { name: "data" }, options);
    for (const container of containers) {
        const inputs = {
            name: container,
            image: image.imageId,
            command: ["sleep", "100000"],
            networkMode: network.name,
            volumes: [{ volumeName: volume.name, containerPath: "/data" }],
        };
        new docker.Container(container, inputs, options);
    }
}

for (const [name, containers] of Object.entries(settings.servers)) {
    const server = makeServer(name);
    const connection = { host: server.address, port: server.port, privateKey: settings.privateKey };
    if (settings.ready) {
        const ready = new ssh.SshReady(name, { connection, triggers: [server.id], ...settings.ready });
        exports[`${name}Stdout`] = ready.stdout;
        exports[`${name}Fingerprint`] = ready.hostKeyFingerprint;
    }
    if (settings.tunnel) {
        const follow = settings.followServer ? { replacementTrigger: server.id, deletedWith: server } : {};
        deploy(name, containers, { provider: makeProvider(name, server, connection), ...follow });
    }
}
