import * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";
import * as tls from "@pulumi/tls";
import * as ssh from "pulumi-ssh";

const key = new tls.PrivateKey("deploy", { algorithm: "ED25519" });
const sshKeys = [new digitalocean.SshKey("deploy", { publicKey: key.publicKeyOpenssh }).fingerprint];
const vm = new digitalocean.Droplet("vm", { image: "debian-13-x64", region: "fra1", size: "s-1vcpu-1gb", sshKeys });

// Each resource waits until the VM takes logins. With `machine`, a replaced VM gets everything again.
const host = { connection: { host: vm.ipv4Address, user: "root", privateKey: key.privateKeyOpenssh }, machine: vm.id };

// A new VM often runs an apt of its own. `until` is repeated until it passes, and `Lock::Timeout` waits for dpkg.
const until = { cloudInit: true, command: "apt-get update --error-on=any" };
const create = "apt-get -o DPkg::Lock::Timeout=600 install -y docker.io docker-compose";
const setup = new ssh.SshCommand("docker", { ...host, until, create });

// The image comes from your machine. If it does not turn healthy, the earlier one runs again.
const image = new ssh.SshDockerImage("app", { ...host, image: "app:dev" }, { dependsOn: setup });
new ssh.SshCompose("app", { ...host, source: "./deploy", path: "/opt/app", environment: { APP_IMAGE: image.imageId } });

export const url = pulumi.interpolate`http://${vm.ipv4Address}`;
