// The tests type-check this program. They do not run it, since it needs a DigitalOcean account.
import * as digitalocean from "@pulumi/digitalocean";
import * as docker from "@pulumi/docker";
import * as pulumi from "@pulumi/pulumi";
import * as tls from "@pulumi/tls";
import * as ssh from "pulumi-ssh";

const key = new tls.PrivateKey("deploy", { algorithm: "ED25519" });
const authorized = new digitalocean.SshKey("deploy", { publicKey: key.publicKeyOpenssh });

const server = new digitalocean.Droplet("server", {
    image: "ubuntu-24-04-x64",
    region: "fra1",
    size: "s-1vcpu-1gb",
    sshKeys: [authorized.fingerprint],
    // The tunnel waits for cloud-init to finish. A change here replaces the droplet.
    userData: "#cloud-config\npackage_update: true\npackages: [docker.io]\n",
});

const connection = { host: server.ipv4Address, user: "root", privateKey: key.privateKeyOpenssh };
const tunnel = new ssh.SshTunnel("docker", { connection, machine: server.id });
const provider = new docker.Provider("remote", { host: tunnel.dockerHost });

// When the droplet is replaced, `machine` has these made again on the new one.
const image = new docker.RemoteImage("nginx", { name: "nginx:stable" }, { provider });
new docker.Container(
    "web",
    { image: image.imageId, ports: [{ internal: 80, external: 80 }], restart: "unless-stopped" },
    { provider },
);

export const url = pulumi.interpolate`http://${server.ipv4Address}`;
