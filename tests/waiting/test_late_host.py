"""The problem that the plugin exists for, with it and without it."""

import pytest

pytestmark = pytest.mark.cli


def test_a_timed_out_wait_can_be_caught_and_dials_again(lab):
    machine = lab.machine(sshd=False)
    stack = lab.stack("tests/programs/retry")
    stack.settings["connection"] = machine.connection()

    up = stack.start("up", "--skip-preview")
    up.wait_for("caught:")
    machine.sshd.start()
    up.finish()

    outputs = stack.outputs()
    assert outputs["timeouts"] >= 1
    assert (outputs["ready"], outputs["hostKey"]) == (True, machine.host_key.public)
    assert machine.sshd.logins() >= 1


def test_dockers_own_ssh_transport_fails_on_a_late_host(lab, stack):
    machine = lab.machine(sshd=False, docker=True)
    stack.settings["machine"] = {"address": machine.address, "port": machine.port}
    stack.settings["sshConfig"] = str(machine.ssh_config())

    assert "Connection refused" in stack.run("up", "--skip-preview", fails=True).output
    assert machine.docker.containers() == {}

    # Lateness was the only thing wrong.
    machine.sshd.start()
    stack.run("up", "--skip-preview")
    assert set(machine.docker.containers()) == {"web"}
