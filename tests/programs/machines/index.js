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
    // The kind of resource that waits for the gate, in place of the provider. The gate then waits for the image.
    gated: "provider",
    // The text of a record that is replaced delete-first, and that the containers get in their environment.
    database: undefined,
    // Whether the program looks up Docker's own network and the image, and reads that network and the volume.
    lookups: false,
    // Whether there is a secret and a config in place of the network, the volumes and the containers.
    swarm: false,
    containers: ["web"],
    keepImage: true,
    // A second image, which the containers use in place of busybox.
    image: undefined,
    // Volumes that no container uses.
    spareVolumes: [],
    // Whether Docker resources set `replacementTrigger` and `deletedWith` themselves.
    twoOptions: false,
    // Options by kind: image, network, volume, spareVolume or container. The record behind a `stdio` tunnel is `table`.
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

function deploy(name, app, address, vm, makeGate) {
    const gate = (kind, after) => (app.gated === kind ? { dependsOn: makeGate?.(after) } : {});
    const remote = app.twoOptions ? { replacementTrigger: vm.id, deletedWith: vm } : {};
    const provider = new docker.Provider(name, address, gate("provider", []));
    const parent = new pulumi.ComponentResource("lab:index:App", name, {}, { providers: [provider] });
    const image = new docker.RemoteImage(name, { name: "busybox:latest", keepLocally: app.keepImage }, { provider, ...remote, ...app.options.image });
    if (app.swarm) return [docker.Secret, docker.ServiceConfig].map((Kind) => new Kind(name, { name, data: "d29yZA==" }, { provider }));
    const network = new docker.Network(name, { name: "backend" }, { provider, ...remote, ...gate("network", [image]), ...app.options.network });
    const volumeGate = gate("volume", [image]);
    const volume = new docker.Volume(name, { name: "data" }, { provider, ...remote, ...volumeGate, ...app.options.volume });
    for (const spare of app.spareVolumes) {
        new docker.Volume(`${name}-${spare}`, { name: spare }, { provider, ...volumeGate, ...app.options.spareVolume });
    }
    if (app.lookups) {
        const found = [docker.getNetworkOutput({ name: "host" }, { provider }), docker.getRemoteImageOutput({ name: "busybox:latest" }, { provider })];
        const read = [docker.Network.get(`${name}-read`, "host", undefined, { provider }), docker.Volume.get(`${name}-read`, volume.name, undefined, { provider })];
        exports.lookups = [...found, ...read].map((each) => each.name);
    }
    const database = app.database && record(`${name}-database`, app.database, { deleteBeforeReplace: true });
    const otherImage = app.image && new docker.RemoteImage(app.image, { name: app.image }, { provider });
    const containerGate = gate("container", [image, network, volume]);
    for (const container of app.containers) {
        const inputs = {
            name: container,
            image: (otherImage ?? image).imageId,
            command: ["sleep", "100000"],
            networkMode: network.name,
            volumes: [{ volumeName: volume.name, containerPath: "/data" }],
            envs: database && [pulumi.interpolate`DATABASE=${database.copy}`],
        };
        // Containers get their provider from their parent.
        const transforms = settings.transforms ? [label("own")] : undefined;
        new docker.Container(`${name}-${container}`, inputs, { parent, transforms, ...remote, ...containerGate, ...app.options.container });
    }
    return { network, volume };
}

if (settings.transforms) pulumi.runtime.registerStackTransformation(label("stack"));
for (const [name, inputs] of Object.entries(settings.idleVms)) makeVm(name, inputs);

const addresses = {};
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
    if (app.dockerHost) deploy(name, app, { host: app.dockerHost });
    if (!app.tunnel || app.dockerHost) continue;

    const tunnel = new ssh.SshTunnel(app.tunnelName ?? name, { ...host, ...app.tunnel }, app.tunnelOptions);
    exports[`${name}DockerHost`] = tunnel.dockerHost;
    exports[`${name}HostKey`] = tunnel.hostKey;
    const { dockerHost, caMaterial, certMaterial, keyMaterial } = tunnel;
    addresses[name] = { host: dockerHost, ...(app.tunnel.docker?.listen === "tcp" ? { caMaterial, certMaterial, keyMaterial } : {}) };
    const until = { command: app.gate };
    const makeGate = (after) => app.gate && new ssh.SshReady(`${name}-gate`, { ...host, until, timeoutSeconds: 0 }, { dependsOn: [tunnel, ...after] });
    const { network, volume } = app.docker && deploy(name, app, addresses[app.via ?? name], vm, makeGate);
    if (app.tunnel.stdio) {
        const provider = new pulumi.ProviderResource("cloud", name, { host: tunnel.localHost, port: tunnel.localPort }, { dependsOn: makeGate([]) });
        record(`${name}-table`, "table", { provider, ...app.options.table });
    }
    if (app.bystanders) {
        const provider = new pulumi.ProviderResource("cloud", name, { peer: vm.address }, { dependsOn: [tunnel] });
        record(`${name}-later`, "later", { provider });
        record(`${name}-child`, "child", { parent: volume });
        record(`${name}-tied`, "tied", { parent: network, deletedWith: vm });
    }
}
