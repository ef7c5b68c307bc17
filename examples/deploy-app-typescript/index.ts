import * as docker from "@pulumi/docker";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";
import { vm } from "./vm";

const config = new pulumi.Config();

// All three hops trust the authority that signed this certificate.
const login = {
    user: "deploy",
    privateKey: config.requireSecret("privateKey"),
    certificate: config.require("certificate"),
};
const jumpHosts = [
    { ...login, host: config.require("outerBastion") },
    { ...login, host: config.require("innerBastion") },
];
const host = { connection: { ...login, host: vm.address, jumpHosts }, machine: vm.id };

const setup = new ssh.SshCommand("docker", {
    ...host,
    until: { cloudInit: true, command: "apt-get update --error-on=any" },
    sudo: true,
    environment: { DEBIAN_FRONTEND: "noninteractive" },
    create: "apt-get -o DPkg::Lock::Timeout=600 install -y docker.io && gpasswd -a deploy docker",
    delete: "gpasswd -d deploy docker",
});

const appConfig = new ssh.SshDirectory(
    "config",
    { ...host, sudo: true, source: "./config", path: "/opt/app/config" },
    { dependsOn: setup },
);

const secrets = "/opt/app/secrets";
const content = pulumi.interpolate`/:admin:${config.requireSecret("adminPassword")}\n`;
const users = new ssh.SshFile("users", { ...host, sudo: true, content, path: `${secrets}/users` }, { dependsOn: setup });

const tunnel = new ssh.SshTunnel("docker", host, { dependsOn: setup });
const provider = new docker.Provider("remote", { host: tunnel.dockerHost });
const image = new docker.RemoteImage("busybox", { name: "busybox:latest", keepLocally: true }, { provider });

// Like most servers, this one reads its configuration only when it starts.
const start = "cat /config/httpd.conf /secrets/users >/httpd.conf && exec httpd -f -c /httpd.conf -h /config/www";

const web = new docker.Container(
    "web",
    {
        name: "web",
        image: image.imageId,
        command: ["sh", "-c", start],
        networkMode: "host",
        restart: "unless-stopped",
        // Mount folders. A file that is mounted by itself would keep its old content after a change.
        volumes: [
            { hostPath: appConfig.path, containerPath: "/config", readOnly: true },
            { hostPath: secrets, containerPath: "/secrets", readOnly: true },
        ],
        // A new digest replaces the container, once the files are in place.
        labels: [
            { label: "config", value: appConfig.digest },
            { label: "users", value: users.digest },
        ],
    },
    { provider, deleteBeforeReplace: true },
);

export const containerName = web.name;
