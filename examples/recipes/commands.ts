import * as command from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

type Connection = command.types.input.remote.ConnectionArgs;

export function migrate(connection: Connection, server: pulumi.CustomResource, databaseUrl: pulumi.Output<string>) {
    const host = { connection, machine: server.id };
    const app = new ssh.SshDirectory("app", { ...host, source: "./app", path: "~/app", exclude: ["*.log"] });
    new ssh.SshCommand("migrate", {
        ...host,
        directory: app.path,
        environment: { DATABASE_URL: databaseUrl },
        create: "./migrate",
        triggers: [app.digest],
    });
}

export function beforeTheMove(connection: Connection) {
    const inputs = { connection, create: "./install.sh", delete: "./uninstall.sh" };
    new command.remote.Command("install", inputs, { retainOnDelete: true });
}

export function afterTheMove(connection: Connection, server: pulumi.CustomResource) {
    const inputs = { connection, create: "./install.sh", delete: "./uninstall.sh" };
    new ssh.SshCommand("install", { ...inputs, machine: server.id }, { import: "already-ran" });
}
