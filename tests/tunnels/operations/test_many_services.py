"""`forwards` and `socks` under the CLI and `exec`. programs/services/index.js has the settings."""

import time

import pytest
from lab.execution import Exec
from lab.lab import unused_port
from lab.streams import StreamService, ask, echoes
from lab.tools import tool

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

NAMES = ["auth", "billing", "orders", "search", "stock"]


def docker_port(machine):
    """A further port on which the machine's daemon answers."""
    port = unused_port()
    log = machine.folder / f"port-{port}.log"
    ends = [f"TCP-LISTEN:{port},bind={machine.address},fork", "UNIX-CONNECT:/run/docker.sock"]
    machine.sandbox.start(tool("socat"), "-d", "-d", *ends, log=log).wait_for_log("listening on", 1)
    return {"host": machine.address, "port": port}


@pytest.mark.long
def test_five_services_take_four_resources_and_one_login_for_each_hop(lab):
    gate, bastion, server = lab.machine(), lab.machine(), lab.machine(docker=True, sshd=False)
    forwards = {name: docker_port(server) for name in NAMES}
    connection = bastion.connection(jumpHosts=[gate.connection()])
    stack = lab.stack("tests/programs/services")
    stack.settings = {"services": {"connection": connection, "forwards": forwards}}

    def logins_of(*command):
        before = gate.sshd.logins(), bastion.sshd.logins()
        stack.run(*command, "--skip-preview")
        return gate.sshd.logins() - before[0], bastion.sshd.logins() - before[1]

    # The wait that makes the tunnel logs in, and then the tunnel does.
    assert logins_of("up") == (2, 2)
    assert server.docker.volumes() == set(NAMES)
    ours = [each for each in stack.resources() if "ssh:index:SshTunnel" in each["urn"]]
    assert len(ours) == 4
    assert logins_of("up", "--refresh") == logins_of("refresh") == (1, 1)

    ports = stack.outputs()["services"]["ports"]
    forwards["mail"] = docker_port(server)
    del forwards["billing"], ports["billing"]
    preview = stack.run(
        "preview", "--save-plan=plan.json", environment={"PULUMI_EXPERIMENTAL": "1"}
    )
    assert preview.changes("docker:") == {("create", "mail"), ("delete", "billing")}
    up = stack.run(
        "up", "--skip-preview", "--plan=plan.json", environment={"PULUMI_EXPERIMENTAL": "1"}
    )
    assert up.changes("pulumi:providers:docker") == {("create", "mail"), ("delete", "billing")}
    assert server.docker.volumes() == set(forwards)
    assert stack.outputs()["services"]["ports"].items() > ports.items()

    assert logins_of("destroy") == (1, 1)
    assert server.docker.volumes() == set()


def test_exec_names_every_port_and_its_clients_outlast_a_change(lab, machine):
    there = StreamService(machine).target("tcp")["tcp"]
    host = {"connection": machine.connection()}
    stack = lab.stack("tests/programs/services")
    stack.settings = {
        "east": host | {"forwards": {"my-db.1": there, "cache": there}, "socks": {}},
        "west": host | {"forwards": {"cache": there}, "tcp": there},
        "north": host | {"forwards": {"queue": there}},
    }
    stack.run("up", "--skip-preview")
    assert "socks5://" not in stack.state_text()

    def variables(*options):
        done = Exec(
            lab, stack, *options, "env", environment={"PULUMI_SSH_PORT_CACHE": "1"}
        ).finish()
        pairs = [line.split("=", 1) for line in done.stdout.splitlines()]
        ours = {name[11:]: value for name, value in pairs if name.startswith("PULUMI_SSH_")}
        return {name: value for name, value in ours.items() if "LAB" not in name}, done.stderr

    chosen, _ = variables("--tunnel", "east", "--tunnel=north")
    assert set(chosen) == {"PORT_MY_DB_1", "PORT_CACHE", "PORT_QUEUE", "SOCKS_URL"}
    assert chosen["SOCKS_URL"].startswith("socks5://pulumi:")
    everything, said = variables()
    assert set(everything) == {"PORT_MY_DB_1", "PORT_QUEUE", "SOCKS_URL", "LOCAL_PORT"}
    assert "PULUMI_SSH_PORT_CACHE is not set, as several tunnels have it" in said

    holder = Exec(lab, stack, "-t", "east", "sh", "-c", "echo $PULUMI_SSH_PORT_MY_DB_1; cat")
    with ask(int(holder.line()), "echo") as client:
        stack.settings["east"]["forwards"] = {"my-db.1": there, "new": there}
        up = stack.start("up", "--refresh")
        while up.process.poll() is None:
            assert echoes(client, bytes(1000))
            time.sleep(0.1)
        up.finish(alone=False)
        assert echoes(client)
    holder.finish(stdin="")
    assert variables("-t", "east")[0]["PORT_MY_DB_1"] == chosen["PORT_MY_DB_1"]
