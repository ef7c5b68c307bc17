"use strict";
const fs = require("node:fs");
const pulumi = require("@pulumi/pulumi");
const ssh = require("pulumi-ssh");

const settings = {
    // The inputs of a VM of the lab's cloud, which is then the host and the `machine`.
    vm: undefined,
    // The connection, or with `vm` the rest of it.
    connection: {},
    // A private key that is unknown in a preview when it is new.
    generatedKey: undefined,
    // By name: `type`, the inputs, and `options`. `dependsOn` there has the names of earlier resources.
    resources: {},
    // One test moves this program into a folder below the project.
    ...JSON.parse(fs.readFileSync(fs.existsSync("Pulumi.yaml") ? "settings.json" : "../settings.json", "utf8")),
};

const host = { connection: settings.connection };
if (settings.vm) {
    const vm = new pulumi.CustomResource("cloud:index:Vm", "server", { ...settings.vm, address: undefined, port: undefined });
    Object.assign(host.connection, { host: vm.address, port: vm.port });
    host.machine = vm.id;
}
if (settings.generatedKey) {
    const key = new pulumi.CustomResource("cloud:index:Record", "key", { text: settings.generatedKey, copy: undefined });
    host.connection.privateKey = key.copy;
}

function asAsset(trigger) {
    if (trigger.asset) return new pulumi.asset.FileAsset(trigger.asset);
    return trigger.archive ? new pulumi.asset.FileArchive(trigger.archive) : trigger;
}

const made = {};
for (const [name, { type, options = {}, ...inputs }] of Object.entries(settings.resources)) {
    // A trigger such as { asset: PATH } stands for that file, and { archive: PATH } for that folder.
    if (inputs.triggers) inputs.triggers = inputs.triggers.map(asAsset);
    const dependsOn = options.dependsOn?.map((earlier) => made[earlier]);
    made[name] = new ssh[type](name, { ...host, ...inputs }, { ...options, dependsOn });
    exports[name] = made[name].digest ?? made[name].imageId ?? pulumi.unsecret(made[name].stdout);
}
