// Two tunnels of one name, under different parents. The settings are their inputs.
"use strict";
const pulumi = require("@pulumi/pulumi");
const ssh = require("pulumi-ssh");
const settings = require("./settings.json");

for (const tier of ["Front", "Back"]) {
    const parent = new pulumi.ComponentResource(`lab:index:${tier}`, tier);
    new ssh.SshTunnel("relay", settings, { parent });
}
