// The only file that knows the cloud. The tests type-check it, and run index.ts with a local VM in its place.
import * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();

// The user `deploy` has no key of its own. sshd lets in whoever has a certificate for it from this authority.
const cloudConfig = {
    users: [{ name: "deploy", shell: "/bin/bash", sudo: "ALL=(ALL) NOPASSWD:ALL" }],
    write_files: [
        { path: "/etc/ssh/user_ca.pub", content: config.require("userAuthority") },
        { path: "/etc/ssh/sshd_config.d/user_ca.conf", content: "TrustedUserCAKeys /etc/ssh/user_ca.pub\n" },
    ],
};

const server = new digitalocean.Droplet("server", {
    image: "ubuntu-24-04-x64",
    region: config.require("region"),
    size: "s-1vcpu-1gb",
    vpcUuid: config.require("vpc"),
    // Without a key for root, DigitalOcean gives it a password.
    sshKeys: [config.require("rootKeyFingerprint")],
    userData: `#cloud-config\n${JSON.stringify(cloudConfig)}\n`,
});

export const vm = { id: server.id, address: server.ipv4AddressPrivate };
