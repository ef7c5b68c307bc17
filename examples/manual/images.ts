import * as docker from "@pulumi/docker";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const config = new pulumi.Config();
const connection = { host: config.require("host"), privateKey: config.requireSecret("privateKey") };
const machine = config.get("machine"); // server.id, if this stack creates the VM

const image = new ssh.SshDockerImage("app", { connection, machine, image: "app:dev" });

const tunnel = new ssh.SshTunnel("docker", { connection, machine });
const provider = new docker.Provider("remote", { host: tunnel.dockerHost });
new docker.Container("app", { name: "app", image: image.imageId, networkMode: "host" }, { provider });
