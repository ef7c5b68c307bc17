"""The procedures that the manual gives."""

import shutil

import pytest
from lab.postgres import PASSWORD, Postgres
from lab.recipes import recipe_stack
from lab.web import certificate_for

pytestmark = [pytest.mark.cli, pytest.mark.scenario]


def test_several_databases_behind_one_bastion(lab):
    bastion, certificate = lab.machine(), certificate_for(lab.folder("tls"), "db.internal")
    servers = {
        name: Postgres(lab.machine(sshd=False), 5432, certificate) for name in ("orders", "billing")
    }
    bastion.write(
        "/etc/hosts", *(f"{db.address} {name}.db.internal" for name, db in servers.items())
    )
    stack = recipe_stack(
        lab, "postgres", recipe="createDatabases", args=[bastion.connection(), PASSWORD]
    )
    shutil.copy(certificate[0], stack.project / "db-ca.pem")
    stack.run("up")
    for name, server in servers.items():
        query = "select datname from pg_database where datname in ('orders', 'billing')"
        assert server.psql((server.address, server.port), query) == f"{name}\n"


def test_moving_from_dockers_own_ssh_transport_keeps_the_containers(lab, stack):
    machine = lab.machine(docker=True)
    stack.settings["machine"] = {"address": machine.address, "port": machine.port}
    stack.settings["sshConfig"] = str(machine.ssh_config())
    stack.run("up", "--skip-preview")
    containers = machine.docker.containers()
    assert set(containers) == {"web"}

    del stack.settings["sshConfig"]
    up = stack.run("up")
    assert up.changes("docker:") == set()
    assert up.changes("pulumi:providers:docker") == {("update", "server")}
    assert machine.docker.containers() == containers
