"""Queries a PostgreSQL server that only an SSH host can reach."""

import os
import subprocess

import pulumi
import pulumi_ssh as ssh

config = pulumi.Config()

connection = ssh.ConnectionArgs(
    host=config.require("host"), private_key=config.require_secret("privateKey")
)
database = ssh.TcpTargetArgs(
    host=config.get("databaseHost"), port=config.get_int("databasePort", 5432)
)
tunnel = ssh.SshTunnel("postgres", connection=connection, tcp=database)


def query(sql: str, host: str, port: int, password: str) -> str:
    server = {"PGHOST": host, "PGPORT": str(port), "PGUSER": "postgres", "PGPASSWORD": password}
    command = ["psql", "--no-psqlrc", "--tuples-only", "--no-align", "--command", sql]
    return subprocess.check_output(command, env=os.environ | server, text=True).strip()


# The tunnel's outputs are unknown in a first preview, so the query does not run there.
databases = pulumi.Output.all(
    host=tunnel.local_host, port=tunnel.local_port, password=config.require_secret("password")
).apply(lambda server: query("select datname from pg_database order by 1", **server).splitlines())

pulumi.export("databases", pulumi.Output.unsecret(databases))
