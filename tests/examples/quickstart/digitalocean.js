// Takes the place of @pulumi/digitalocean, with a VM of the lab's cloud.
"use strict";
const pulumi = require("@pulumi/pulumi");

exports.SshKey = class {
    constructor(_name, { publicKey }) {
        this.fingerprint = publicKey;
    }
};

exports.Droplet = class extends pulumi.CustomResource {
    constructor(name, { image, sshKeys: [publicKey] }) {
        super("cloud:index:Vm", name, { image, publicKey, address: undefined, port: undefined });
        this.ipv4Address = pulumi.interpolate`${this.address}:${this.port}`;
    }
};
