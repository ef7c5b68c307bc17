import * as docker from "@pulumi/docker";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

class Vm extends pulumi.CustomResource {
    declare readonly address: pulumi.Output<string>;
    declare readonly port: pulumi.Output<number>;

    constructor(name: string, inputs: pulumi.Inputs) {
        super("cloud:index:Vm", name, { ...inputs, address: undefined, port: undefined });
    }
}

const config = new pulumi.Config();
const server = new Vm("server", {
    publicKey: config.require("publicKey"),
    image: config.require("image"),
    deleteFirst: config.requireBoolean("deleteFirst"),
});

const connection = { host: server.address, port: server.port, privateKey: config.require("privateKey") };
const tunnel = new ssh.SshTunnel("docker", { connection, machine: server.id, timeoutSeconds: 0 });
const provider = new docker.Provider("remote", { host: tunnel.dockerHost });

const image = new docker.RemoteImage("busybox", { name: "busybox:latest" }, { provider });
const network = new docker.Network("backend", { name: "backend" }, { provider });
const volume = new docker.Volume("data", { name: "data" }, { provider });
new docker.Container(
    "web",
    {
        name: "web",
        image: image.imageId,
        command: ["sleep", "100000"],
        networkMode: network.name,
        volumes: [{ volumeName: volume.name, containerPath: "/data" }],
    },
    { provider },
);
