import * as docker from "@pulumi/docker";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

type Connection = ssh.types.input.ConnectionArgs;

export function withoutTunnel(): docker.Provider {
    return new docker.Provider("remote", { host: "ssh://deploy@203.0.113.7" });
}

export function withTunnel(): docker.Provider {
    const tunnel = new ssh.SshTunnel("docker", { connection: { host: "ssh://deploy@203.0.113.7" } });
    return new docker.Provider("remote", { host: tunnel.dockerHost });
}

export function forWindowsAndUnix(connection: Connection): docker.Provider {
    const tunnel = new ssh.SshTunnel("docker", { connection, docker: { listen: "tcp" } });
    const { dockerHost: host, caMaterial, certMaterial, keyMaterial } = tunnel;
    return new docker.Provider("remote", { host, caMaterial, certMaterial, keyMaterial });
}

export function lookUpNetwork(tunnel: ssh.SshTunnel, provider: docker.Provider): pulumi.Output<string> {
    const name = tunnel.dockerHost.apply(() => "backend");
    const network = docker.getNetworkOutput({ name }, { provider });
    return network.id;
}

export function behindFloatingIp(connection: Connection, server: pulumi.CustomResource, attachment: pulumi.CustomResource) {
    return new ssh.SshTunnel("docker", { connection, machine: server.id, triggers: [attachment.id] });
}
