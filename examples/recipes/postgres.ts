import * as postgresql from "@pulumi/postgresql";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

export function createDatabases(bastion: ssh.types.input.ConnectionArgs, password: pulumi.Input<string>) {
    const forwards = {
        orders: { host: "orders.db.internal", port: 5432 },
        billing: { host: "billing.db.internal", port: 5432 },
    };
    const tunnel = new ssh.SshTunnel("databases", { connection: bastion, forwards });
    for (const name of Object.keys(forwards)) {
        const provider = new postgresql.Provider(name, {
            host: tunnel.localHost,
            port: tunnel.localPorts[name],
            username: "postgres",
            password,
            sslmode: "verify-ca",
            sslrootcert: "db-ca.pem",
        });
        new postgresql.Database(name, { name }, { provider });
    }
}
