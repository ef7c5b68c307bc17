import * as docker from "@pulumi/docker";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const config = new pulumi.Config();
const connection = { host: config.require("host"), privateKey: config.requireSecret("privateKey") };

// Waits until the host's Docker daemon answers, and then serves its API on a private local socket.
const tunnel = new ssh.SshTunnel("docker", { connection, machine: config.get("machine") });
const provider = new docker.Provider("remote", { host: tunnel.dockerHost });

const image = new docker.RemoteImage("busybox", { name: "busybox:latest", keepLocally: true }, { provider });
const web = new docker.Container("web", { image: image.imageId, command: ["httpd", "-f"] }, { provider });

export const containerName = web.name;
