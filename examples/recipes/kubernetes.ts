import * as kubernetes from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

export function k3sProvider(connection: ssh.types.input.ConnectionArgs, server: pulumi.CustomResource) {
    const machine = server.id;
    const until = { command: "k3s kubectl get --raw /readyz >/dev/null && cat /etc/rancher/k3s/k3s.yaml" };
    const cluster = new ssh.SshReady("k3s", { connection, until, machine });
    const tunnel = new ssh.SshTunnel("api", { connection, tcp: { port: 6443 }, machine }, { dependsOn: cluster });

    const kubeconfig = pulumi
        .all([cluster.stdout, tunnel.localPort])
        .apply(([text, port]) => text.replace("https://127.0.0.1:6443", `https://127.0.0.1:${port}`));
    return new kubernetes.Provider("k3s", { kubeconfig, clusterIdentifier: server.id });
}
