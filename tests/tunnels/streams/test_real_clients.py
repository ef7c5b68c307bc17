"""The Docker CLI and psql, through a tunnel."""

import hashlib
import random

import pytest
from lab import in_background
from lab.docker_cli import DockerCli
from lab.postgres import Postgres
from lab.streams import serves

DOCKERFILE = """FROM busybox:latest
COPY payload /payload
RUN busybox sha256sum /payload >/sum
"""


@pytest.mark.usefixtures("docker")
@pytest.mark.parametrize("client", ["builtin", "openssh"])
@pytest.mark.parametrize("path", ["direct", "dial-stdio"])
def test_docker_build_cp_exec_and_logs(lab, open_tunnel, client, path):
    tunnel = open_tunnel() if path == "direct" else open_tunnel(docker={"command": "docker"})
    if path == "direct":
        assert serves(tunnel)
        tunnel.plugin.engine.wait_for("forwarding Docker's socket directly")
    context, name = lab.folder("context"), f"{client}-{path}"
    cli = DockerCli(tunnel, lab.folder("home"))
    payload = random.Random(name).randbytes(6 << 20)
    (context / "payload").write_bytes(payload)
    (context / "Dockerfile").write_text(DOCKERFILE)

    cli.run("build", "--network=none", f"--tag={name}", context)
    script = "busybox mkfifo /pipe; cat /sum; cat /pipe"
    cli.run("run", "--detach", "--network=none", f"--name={name}", name, "sh", "-c", script)

    with cli.start("logs", "--follow", name) as logs:
        try:
            first_line = in_background(logs.stdout.readline).result(timeout=60)
            assert first_line.split()[0].decode() == hashlib.sha256(payload).hexdigest()

            (context / "sent").write_bytes(payload[::-1])
            cli.run("cp", context / "sent", f"{name}:/sent")
            cli.run("cp", f"{name}:/sent", context / "fetched")
            assert (context / "fetched").read_bytes() == payload[::-1]

            # The answer comes only after the client's half-close.
            echo = "cat >/kept; cat /kept"
            assert cli.run("exec", "-i", name, "sh", "-c", echo, stdin=payload) == payload

            assert logs.poll() is None
            cli.run("exec", "--detach", name, "sh", "-c", "echo last words >/pipe")
            assert logs.communicate(timeout=60) == (b"last words\n", b"")
            assert logs.returncode == 0
        finally:
            logs.kill()
    assert not tunnel.plugin.engine.messages("WARNING")


@pytest.fixture(scope="module")
def database_host(shared_lab):
    return shared_lab.machine()


@pytest.fixture(scope="module")
def postgres(database_host):
    return Postgres(database_host)


@pytest.mark.parametrize("client", ["builtin", "openssh"])
@pytest.mark.parametrize("kind", ["tcp", "socket"])
def test_postgres_behind_a_bastion(open_tunnel, host, database_host, postgres, kind):
    logins = host.sshd.logins()
    if kind == "tcp":
        tunnel = open_tunnel(tcp={"host": postgres.address, "port": postgres.port})
    else:
        connection = database_host.connection(proxy=host.connection())
        tunnel = open_tunnel(connection, socket={"path": postgres.socket})

    rows = "".join(f"{n}\trow {n}\n" for n in range(50_000))
    commands = [
        "create temporary table items (id int, label text)",
        "copy items from stdin",
        "select sum(id), inet_server_addr() from items",
        "copy (select * from items order by id) to stdout",
    ]
    answer = postgres.psql(tunnel.local_address, *commands, stdin=rows)
    totals, _, copied = answer.partition("\n")
    assert totals == f"{sum(range(50_000))}|{postgres.address if kind == 'tcp' else ''}"
    assert copied == rows

    queries = [
        in_background(lambda n=n: postgres.psql(tunnel.local_address, f"select {n} * 2"))
        for n in range(5)
    ]
    assert [int(each.result()) for each in queries] == [0, 2, 4, 6, 8]
    assert host.sshd.logins() == logins + 2, "one login for the wait, and one for all clients"
    assert not tunnel.plugin.engine.messages("WARNING")
