"use strict";
const fs = require("node:fs");
const docker = require("@pulumi/docker");
const pulumi = require("@pulumi/pulumi");
const ssh = require("pulumi-ssh");
// The test puts the recipe here, as JavaScript.
const { followServer } = require("./recipe.js");

const { vm, privateKey } = JSON.parse(fs.readFileSync("settings.json", "utf8"));

const server = new pulumi.CustomResource("cloud:index:Vm", "server", { ...vm, address: undefined, port: undefined });
const connection = { host: server.address, port: server.port, privateKey };
const tunnel = new ssh.SshTunnel("docker", { connection, triggers: [server.id] });
const provider = new docker.Provider("remote", { host: tunnel.dockerHost });
followServer(provider, server);

const image = new docker.RemoteImage("busybox", { name: "busybox:latest", keepLocally: true }, { provider });
const volume = new docker.Volume("data", { name: "data" }, { provider });

// This one has its provider from its parent.
const parent = new pulumi.ComponentResource("test:index:App", "app", {}, { providers: [provider] });
const volumes = [{ volumeName: volume.name, containerPath: "/data" }];
const inputs = { name: "web", image: image.imageId, command: ["httpd", "-f"], networkMode: "none", volumes };
new docker.Container("web", inputs, { parent });
