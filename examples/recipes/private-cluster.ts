import * as kubernetes from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

interface Cluster {
    id: pulumi.Input<string>;
    /** The API server's URL, with the name that is in its certificate. */
    endpoint: pulumi.Input<string>;
    /** In base64. */
    authority: pulumi.Input<string>;
    token: pulumi.Input<string>;
}

export function providerBehind(bastion: ssh.types.input.ConnectionArgs, cluster: Cluster) {
    const tunnel = new ssh.SshTunnel("network", { connection: bastion, socks: {} });
    const server = {
        server: cluster.endpoint,
        "certificate-authority-data": cluster.authority,
        "proxy-url": tunnel.socksUrl,
    };
    const kubeconfig = pulumi.jsonStringify({
        apiVersion: "v1",
        kind: "Config",
        clusters: [{ name: "private", cluster: server }],
        users: [{ name: "private", user: { token: cluster.token } }],
        contexts: [{ name: "private", context: { cluster: "private", user: "private" } }],
        "current-context": "private",
    });
    return new kubernetes.Provider("private", { kubeconfig, clusterIdentifier: cluster.id });
}
