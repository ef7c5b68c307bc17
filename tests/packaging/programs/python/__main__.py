import json
from pathlib import Path

import pulumi
import pulumi_command as command
import pulumi_docker as docker
import pulumi_ssh as ssh

settings = json.loads(Path("settings.json").read_text())
host, bastion = settings["host"], settings["bastion"]

connection = command.remote.ConnectionArgs(
    host=host["host"],
    port=host["port"],
    private_key=host["privateKey"],
    proxy=command.remote.ProxyConnectionArgs(
        host=bastion["host"], port=bastion["port"], private_key=bastion["privateKey"]
    ),
)
connection_as_dict: command.remote.ConnectionArgsDict = {
    "host": host["host"],
    "port": host["port"],
    "private_key": host["privateKey"],
    "proxy": {
        "host": bastion["host"],
        "port": bastion["port"],
        "private_key": bastion["privateKey"],
    },
}

failures = 0
while True:
    try:
        ready = ssh.wait_for_ssh(connection=connection, timeout_seconds=1).ready
        break
    except Exception as error:
        if failures == 60:
            raise
        failures += 1
        pulumi.log.info(f"caught: {error}")

waited = ssh.wait_for_ssh_output(connection=connection_as_dict, timeout_seconds=0)
ssh.SshReady("ready", connection=connection_as_dict)
tunnel = ssh.SshTunnel("docker", connection=connection)
provider = docker.Provider("remote", host=tunnel.docker_host)
docker.Volume("data", name="packaged", opts=pulumi.ResourceOptions(provider=provider))

site = ssh.SshDirectory(
    "site", connection=connection, source="site", path="site", exclude=["*.map"]
)
note = ssh.SshFile(
    "note", connection=connection_as_dict, content=pulumi.Output.secret("note\n"), path="note"
)
gather = ssh.SshCommand(
    "gather",
    connection=connection,
    environment={"SITE": site.path, "NOTE": note.path},
    stdin="input\n",
    create='cat "$SITE/page" "$NOTE" - | tee gathered',
    delete="rm gathered",
    triggers=[site.digest],
)
logo = ssh.SshFile("logo", connection=connection, asset=pulumi.StringAsset("logo\n"), path="logo")
archive = pulumi.AssetArchive({"deep/page": pulumi.FileAsset("site/page")})
ssh.SshDirectory("bundle", connection=connection, archive=archive, path="bundle")

pulumi.export("readBack", ssh.SshRead("logo", connection=connection, path=logo.path).content)
pulumi.export("gathered", gather.stdout)
pulumi.export("noteDigest", note.digest)
pulumi.export("ready", ready)
pulumi.export("failures", failures)
pulumi.export("hostKey", waited.host_key)
