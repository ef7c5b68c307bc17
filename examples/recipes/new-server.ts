import * as digitalocean from "@pulumi/digitalocean";
import * as docker from "@pulumi/docker";
import * as tls from "@pulumi/tls";
import * as ssh from "pulumi-ssh";

export function setUp(server: digitalocean.Droplet, key: tls.PrivateKey) {
    const host = { connection: { host: server.ipv4Address, privateKey: key.privateKeyOpenssh }, machine: server.id };
    const until = { cloudInit: true, command: "apt-get update --error-on=any" };
    const create = "apt-get -o DPkg::Lock::Timeout=600 install -y docker.io";
    const setup = new ssh.SshCommand("docker", { ...host, until, create });
    const config = new ssh.SshDirectory("config", { ...host, source: "./config", path: "/opt/app/config" });
    const image = new ssh.SshDockerImage("app", { ...host, image: "app:dev" }, { dependsOn: setup });
    const tunnel = new ssh.SshTunnel("docker", host, { dependsOn: setup });
    const provider = new docker.Provider("remote", { host: tunnel.dockerHost });
    return { config, image, provider };
}
