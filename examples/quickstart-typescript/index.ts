import * as digitalocean from "@pulumi/digitalocean";
import * as docker from "@pulumi/docker";
import * as pulumi from "@pulumi/pulumi";
import * as tls from "@pulumi/tls";
import * as ssh from "pulumi-ssh";

const key = new tls.PrivateKey("deploy", { algorithm: "ED25519" });
const sshKeys = [new digitalocean.SshKey("deploy", { publicKey: key.publicKeyOpenssh }).fingerprint];
const vm = new digitalocean.Droplet("vm", { image: "ubuntu-24-04-x64", region: "fra1", size: "s-1vcpu-1gb", sshKeys });

// Each resource waits until the VM takes logins. With `machine`, a replaced VM gets everything again.
const host = { connection: { host: vm.ipv4Address, user: "root", privateKey: key.privateKeyOpenssh }, machine: vm.id };

// A new VM often runs an apt of its own. `until` is repeated until it passes, and the option waits for dpkg's lock.
const until = { cloudInit: true, command: "apt-get update --error-on=any" };
const create = "apt-get -o DPkg::Lock::Timeout=600 install -y docker.io";
const setup = new ssh.SshCommand("docker", { ...host, until, create });
const site = new ssh.SshDirectory("site", { ...host, source: "./site", path: "/opt/site" });
const image = new ssh.SshDockerImage("app", { ...host, image: "app:dev" }, { dependsOn: setup });

// The tunnel gives Pulumi's own Docker provider the VM's daemon.
const tunnel = new ssh.SshTunnel("docker", host, { dependsOn: setup });
const provider = new docker.Provider("remote", { host: tunnel.dockerHost });
const app = { image: image.imageId, networkMode: "host", volumes: [{ hostPath: site.path, containerPath: "/site" }] };
new docker.Container("app", { ...app, restart: "unless-stopped" }, { provider, deleteBeforeReplace: true });

export const url = pulumi.interpolate`http://${vm.ipv4Address}`;
