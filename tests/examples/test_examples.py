"""The programs under examples/, as they are. test_demo.py runs docker-typescript."""

import json
import subprocess
import sys

import pytest
from lab.postgres import PASSWORD, Postgres
from lab.tools import REPOSITORY, tool

pytestmark = [pytest.mark.cli, pytest.mark.scenario]


def example(lab, name, *, plain, secret):
    stack = lab.stack(f"examples/{name}")
    (stack.project / "venv").symlink_to(sys.prefix)
    # The language host that set-up builds is too old to hear of the `virtualenv` option.
    stack.environment["PULUMI_PYTHON_CMD"] = sys.executable
    settings = [f"--plaintext={key}={value}" for key, value in plain.items()]
    settings += [f"--secret={key}={value}" for key, value in secret.items()]
    stack.run("config", "set-all", *settings)
    return stack


def host(machine):
    return f"{machine.address}:{machine.port}"


def compile_go(stack):
    """Left to itself, Pulumi would compile every library anew for each operation's fresh HOME."""
    build = [
        REPOSITORY / "tools/go-with-sdk.sh",
        REPOSITORY / "examples",
        "build",
        "-ldflags=-s -w",
    ]
    subprocess.run([*build, "-o", stack.project / "program", "./docker-go"], check=True)
    project = stack.project / "Pulumi.yaml"
    prebuilt = "runtime: {name: go, options: {binary: ./program}}"
    project.write_text(project.read_text().replace("runtime: go", prebuilt))
    # The language host that set-up builds never hears of `binary`, and runs `go build -o FILE`.
    shim = stack.folder / "go"
    shim.write_text(
        f'#!/bin/sh\n[ "$1" = build ] && exec install program "$3"\nexec "{tool("go")}" "$@"\n'
    )
    shim.chmod(0o755)
    stack.environment["PATH"] = f"{stack.folder}:{stack.environment['PATH']}"


@pytest.mark.parametrize("language", ["python", "go", "yaml"])
def test_docker_on_a_late_host(lab, language):
    machine = lab.machine(sshd=False)
    secret = {"privateKey": lab.key.private}
    stack = example(lab, f"docker-{language}", plain={"host": host(machine)}, secret=secret)
    if language == "go":
        compile_go(stack)

    up = stack.start("up")
    up.wait_for("refused")
    machine.sshd.start()
    up.wait_for("Docker command was not found")
    machine.docker.start()
    up.finish()
    assert list(machine.docker.containers()) == [stack.outputs()["containerName"]]
    assert stack.outputs()["hostKey"] == machine.host_key.public

    stack.run("destroy", "--skip-preview")
    assert machine.docker.containers() == {}
    assert machine.docker.networks() == set()


def test_hosts_behind_a_bastion(lab):
    bastion, bastion_key = lab.machine(), lab.new_key()
    bastion.accounts.authorize(bastion_key)
    machines = {"web": lab.machine(), "worker": lab.machine(), "late": lab.machine(sshd=False)}
    hosts = json.dumps({name: host(machine) for name, machine in machines.items()})
    stack = example(
        lab,
        "bastion-typescript",
        plain={"bastion": host(bastion), "hosts": hosts},
        secret={"privateKey": lab.key.private, "bastionKey": bastion_key.private},
    )

    up = stack.start("up", "--skip-preview")
    up.wait_for("refused")
    machines["late"].sshd.start()
    up.finish()
    keys = {name: machine.host_key.public for name, machine in machines.items()}
    assert stack.outputs()["hostKeys"] == keys
    assert bastion.sshd.logins() >= 1


def test_postgres_through_a_tunnel(lab, machine):
    postgres = Postgres(machine)
    postgres.psql((postgres.address, postgres.port), "create database shop")
    stack = example(
        lab,
        "postgres-python",
        plain={
            "host": host(machine),
            "databaseHost": postgres.address,
            "databasePort": postgres.port,
        },
        secret={"privateKey": lab.key.private, "password": PASSWORD},
    )

    stack.run("up")
    assert stack.outputs() == {"databases": ["postgres", "shop", "template0", "template1"]}
