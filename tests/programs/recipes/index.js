"use strict";
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const pulumi = require("@pulumi/pulumi");

// `recipe` is the function's name, or a list of names, and `args` are the arguments.
// With `vm`, the last one is that VM of the lab's cloud.
const { recipe, args, vm, kubectl } = JSON.parse(fs.readFileSync("settings.json", "utf8"));

// The plugins of these two packages are not in the lab. In their place, the real client gets the provider's inputs.
function standIn(name, members) {
    require.cache[require.resolve(name)] = { loaded: true, exports: members };
}
function inAnUpdate(inputs, work) {
    pulumi.output(inputs).apply((known) => pulumi.runtime.isDryRun() || work(known));
}
standIn("@pulumi/postgresql", {
    Provider: function (_, inputs) {
        this.inputs = inputs;
    },
    Database: function (_, { name }, { provider }) {
        inAnUpdate(provider.inputs, ({ host, port, username, password, sslmode, sslrootcert }) => {
            const server = `host=${host} port=${port} user=${username} sslmode=${sslmode} sslrootcert=${sslrootcert}`;
            execFileSync("psql", [server, "-c", `create database ${name}`], { env: { ...process.env, PGPASSWORD: password } });
        });
    },
});
standIn("@pulumi/kubernetes", {
    Provider: function (_, inputs) {
        inAnUpdate(inputs, ({ kubeconfig }) => {
            fs.writeFileSync("kubeconfig", kubeconfig);
            execFileSync(kubectl, ["--kubeconfig=kubeconfig", "create", "namespace", "shop"]);
        });
    },
});

if (vm) {
    const server = new pulumi.CustomResource("cloud:index:Vm", "server", { ...vm, address: undefined, port: undefined });
    Object.assign(args[0], { host: server.address, port: server.port });
    args.push(server);
}
// The test puts the recipe here, as JavaScript.
for (const name of [recipe].flat()) require("./recipe.js")[name](...args);
