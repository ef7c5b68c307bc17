import * as postgresql from "@pulumi/postgresql";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

export function createDatabase(bastion: ssh.types.input.ConnectionArgs, password: pulumi.Input<string>) {
    const tunnel = new ssh.SshTunnel("postgres", { connection: bastion, tcp: { host: "db.internal", port: 5432 } });
    const provider = new postgresql.Provider("db", {
        host: tunnel.localHost,
        port: tunnel.localPort,
        username: "postgres",
        password,
        sslmode: "verify-ca",
        sslrootcert: "db-ca.pem",
    });
    return new postgresql.Database("app", {}, { provider });
}
