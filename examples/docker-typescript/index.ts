import * as docker from "@pulumi/docker";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

const config = new pulumi.Config();
const networkName = config.get("network") ?? "backend";

// With a cloud provider, the host is an output of the server, such as server.ipv4Address.
const connection = {
    host: config.require("host"),
    port: config.getNumber("port"),
    user: config.get("user"),
    privateKey: config.requireSecret("privateKey"),
};

// Waits for sshd and Docker, then serves Docker's API on a private local socket.
// It is open during refresh and destroy too, though they do not run this program.
// With a cloud provider, `machine` is server.id, and a replaced VM then gets the container again.
const tunnel = new ssh.SshTunnel("docker", { connection, machine: config.get("machine") });
const provider = new docker.Provider("remote", { host: tunnel.dockerHost });

// The host's own boot script creates the network, some time after Docker starts.
// The tunnel's outputs are unknown in a first preview, so that neither waits nor looks it up.
const network = pulumi.all([connection, tunnel.hostKey]).apply(async ([connection, hostKey]) => {
    await pulumi.log.info(`waiting for the network ${networkName}`, tunnel, undefined, true);
    await ssh.waitForSsh({
        connection: { ...connection, hostKey },
        until: { command: `docker network inspect ${quote(networkName)}` },
    });
    return docker.getNetwork({ name: networkName }, { provider });
});

const image = new docker.RemoteImage("busybox", { name: "busybox:latest", keepLocally: true }, { provider });

const web = new docker.Container(
    "web",
    { image: image.imageId, command: ["httpd", "-f"], networkMode: pulumi.unsecret(network.name) },
    { provider },
);

export const containerName = web.name;
export const hostKey = tunnel.hostKey;

/** Makes one shell word of any text. */
function quote(text: string): string {
    return `'${text.replaceAll("'", "'\\''")}'`;
}
