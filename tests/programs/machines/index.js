"use strict";
const fs = require("node:fs");
const docker = require("@pulumi/docker");
const pulumi = require("@pulumi/pulumi");
const ssh = require("pulumi-ssh");

const settings = {
    publicKey: undefined,
    privateKey: undefined,
    // One application for each name, with the settings of `defaults` below.
    apps: { app: {} },
    // The inputs of VMs that no tunnel leads to, by name.
    idleVms: {},
    // Whether the program has transforms of its own. The Node language host that set-up builds cannot pass on those of
    // `registerResourceTransform`, so machine-python has them.
    transforms: false,
    ...JSON.parse(fs.readFileSync("settings.json", "utf8")),
};

const defaults = {
    vmName: undefined,
    vm: {},
    // With an `id`, the VM is only read.
    vmOptions: {},
    // One of the ways in `sourceOf` below.
    machine: "id",
    // Further fields of the connection. `generatedKey` is a private key that is unknown in a preview when it is new.
    connection: {},
    generatedKey: undefined,
    // Further inputs and options of the tunnel. null leaves out the tunnel and all of Docker.
    // A `stdio` tunnel gets a provider with one record behind it.
    tunnel: {},
    tunnelName: undefined,
    tunnelOptions: {},
    // false leaves out all of Docker, but not the tunnel.
    docker: true,
    // The name of an earlier application, whose tunnel the Docker provider uses instead of its own.
    via: undefined,
    // The address of another stack's tunnel, to use instead of one of this stack.
    dockerHost: undefined,
    // Further inputs of an SshReady, whose outputs then feed a record.
    ready: undefined,
    // A command that has to succeed on the VM after the tunnel's wait, and before anything is made behind it.
    gate: undefined,
    containers: ["web"],
    keepImage: true,
    // Volumes that no container uses.
    spareVolumes: [],
    // Whether Docker resources set `replacementTrigger` and `deletedWith` themselves.
    twoOptions: false,
    // Options by kind: image, network, volume, spareVolume or container.
    options: {},
    // Whether there are resources of other providers that are close to the tunnel, but not behind it.
    bystanders: false,
};

function makeVm(name, inputs, options) {
    const properties = { publicKey: settings.publicKey, ...inputs, address: undefined, port: undefined };
    return new pulumi.CustomResource("cloud:index:Vm", name, properties, options);
}

function record(name, text, options) {
    return new pulumi.CustomResource("cloud:index:Record", name, { text, copy: undefined }, options);
}

function sourceOf(way, name, vm) {
    const ways = {
        none: () => ({}),
        triggers: () => ({ triggers: [vm.id] }),
        id: () => ({ machine: vm.id }),
        secret: () => ({ machine: pulumi.secret(vm.id) }),
        literal: () => ({ machine: "vm-1" }),
        address: () => ({ machine: vm.address }),
        reference: () => ({ machine: new pulumi.StackReference(name, { name: "organization/machines/other" }).getOutput("vmId") }),
    };
    return ways[way]();
}

function label(name) {
    return ({ type, props, opts }) => {
        if (type !== "docker:index/container:Container") return undefined;
        return { props: { ...props, labels: [...(props.labels ?? []), { label: name, value: "yes" }] }, opts };
    };
}

function deploy(name, app, dockerHost, vm, dependsOn) {
    const remote = app.twoOptions ? { replacementTrigger: vm.id, deletedWith: vm } : {};
    const provider = new docker.Provider(name, { host: dockerHost }, { dependsOn });
    const parent = new pulumi.ComponentResource("lab:index:App", name, {}, { providers: [provider] });
    const image = new docker.RemoteImage(name, { name: "busybox:latest", keepLocally: app.keepImage }, { provider, ...remote, ...app.options.image });
    const network = new docker.Network(name, { name: "backend" }, { provider, ...remote, ...app.options.network });
    const volume = new docker.Volume(name, { name: "data" }, { provider, ...remote, ...app.options.volume });
    for (const spare of app.spareVolumes) new docker.Volume(`${name}-${spare}`, { name: spare }, { provider, ...app.options.spareVolume });
    for (const container of app.containers) {
        const inputs = {
            name: container,
            image: image.imageId,
            command: ["sleep", "100000"],
            networkMode: network.name,
            volumes: [{ volumeName: volume.name, containerPath: "/data" }],
        };
        // Containers get their provider from their parent.
        const transforms = settings.transforms ? [label("own")] : undefined;
        new docker.Container(`${name}-${container}`, inputs, { parent, transforms, ...remote, ...app.options.container });
    }
    return network;
}

if (settings.transforms) pulumi.runtime.registerStackTransformation(label("stack"));
for (const [name, inputs] of Object.entries(settings.idleVms)) makeVm(name, inputs);

for (const [name, given] of Object.entries(settings.apps)) {
    const app = { ...defaults, ...given };
    const vm = makeVm(app.vmName ?? name, app.vm, app.vmOptions);
    exports.vmId = vm.id;
    const privateKey = app.generatedKey ? record(`${name}-key`, app.generatedKey).copy : settings.privateKey;
    const host = { connection: { host: vm.address, port: vm.port, privateKey, ...app.connection }, ...sourceOf(app.machine, name, vm) };
    if (app.ready) {
        const ready = new ssh.SshReady(name, { ...host, ...app.ready });
        const outputs = [ready.host, ready.port, ready.user, ready.hostKey, ready.hostKeyFingerprint, ready.stdout];
        record(`${name}-ready`, pulumi.all(outputs).apply((all) => all.join(" ")));
    }
    if (app.dockerHost) deploy(name, app, app.dockerHost);
    if (!app.tunnel || app.dockerHost) continue;

    const tunnel = new ssh.SshTunnel(app.tunnelName ?? name, { ...host, ...app.tunnel }, app.tunnelOptions);
    exports[`${name}DockerHost`] = tunnel.dockerHost;
    exports[`${name}HostKey`] = tunnel.hostKey;
    const gate = app.gate && new ssh.SshReady(`${name}-gate`, { ...host, until: { command: app.gate }, timeoutSeconds: 0 }, { dependsOn: [tunnel] });
    const network = app.docker && deploy(name, app, exports[`${app.via ?? name}DockerHost`], vm, gate);
    if (app.tunnel.stdio) {
        const provider = new pulumi.ProviderResource("cloud", name, { host: tunnel.localHost, port: tunnel.localPort });
        record(`${name}-table`, "table", { provider });
    }
    if (app.bystanders) {
        const provider = new pulumi.ProviderResource("cloud", name, { peer: vm.address }, { dependsOn: [tunnel] });
        record(`${name}-later`, "later", { provider });
        record(`${name}-child`, "child", { parent: network });
        record(`${name}-tied`, "tied", { parent: network, replacementTrigger: vm.id, deletedWith: vm });
    }
}
