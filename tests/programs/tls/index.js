"use strict";
const assert = require("node:assert");
const fs = require("node:fs");
const docker = require("@pulumi/docker");
const ssh = require("pulumi-ssh");

// `tunnel` holds the tunnel's inputs, and `containers` the names of containers.
const settings = JSON.parse(fs.readFileSync("settings.json", "utf8"));

const tunnel = new ssh.SshTunnel("server", settings.tunnel);
const { caMaterial, certMaterial, keyMaterial } = tunnel;
const host = tunnel.dockerHost.apply((host) => {
    assert.ok(host, "with no host, the Docker provider would use this computer's daemon");
    return host;
});
const provider = new docker.Provider("server", { host, caMaterial, certMaterial, keyMaterial });

const image = new docker.RemoteImage("busybox", { name: "busybox:latest", keepLocally: true }, { provider });
const network = new docker.Network("backend", { name: "backend" }, { provider });
for (const name of settings.containers) {
    const inputs = { name, image: image.imageId, command: ["sleep", "100000"], networkMode: network.name };
    new docker.Container(name, inputs, { provider });
}

module.exports = { dockerHost: host, caMaterial, certMaterial, keyMaterial };
