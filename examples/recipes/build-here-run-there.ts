import * as docker from "@pulumi/docker";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

export function runThere(connection: ssh.types.input.ConnectionArgs, server: pulumi.CustomResource) {
    const host = { connection, machine: server.id };
    const image = new ssh.SshDockerImage("app", { ...host, image: "app:dev" });
    const tunnel = new ssh.SshTunnel("docker", host);
    const provider = new docker.Provider("remote", { host: tunnel.dockerHost });
    return new docker.Container("app", { name: "app", image: image.imageId, networkMode: "host" }, { provider });
}
