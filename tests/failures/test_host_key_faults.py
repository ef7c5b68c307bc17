"""Host keys that are not the expected ones."""

import dataclasses

import pytest
from lab.hints import Hint

PUT_THE_NEW_KEY = Hint("put its new key in {}")


def known_hosts(lab, machine, key, marker=""):
    file = lab.folder("trust") / "known_hosts"
    file.write_text(f"{marker}{machine.sshd.known_hosts_name} {key.public}\n")
    return machine.connection(knownHostsPath=str(file))


@pytest.mark.usefixtures("workstation")
def test_another_key_than_the_given_one(lab, follow, target):
    follow(
        PUT_THE_NEW_KEY,
        *(target.connection(hostKey=key.public) for key in (lab.key, target.host_key)),
    )


@pytest.mark.usefixtures("workstation")
def test_another_key_than_the_known_one(lab, follow, target):
    follow(PUT_THE_NEW_KEY, *(known_hosts(lab, target, key) for key in (lab.key, target.host_key)))


def test_an_unknown_host_under_strict(workstation, follow, target):
    workstation.ssh_config.write_text("GlobalKnownHostsFile none\n")
    wrong = target.connection(hostKeyChecking="strict")
    follow(Hint("add the host to known_hosts"), wrong, wrong | {"hostKey": target.host_key.public})
    assert workstation.attempt(wrong | {"hostKeyChecking": "accept-new"})["ready"]


@pytest.mark.usefixtures("workstation")
def test_a_revoked_key(lab, follow, machine):
    connection = known_hosts(lab, machine, machine.host_key, "@revoked ")
    machine.sshd.host_keys = [lab.new_key()]
    follow(Hint("give the host a new key"), connection, fix=machine.sshd.restart)


def test_a_rebuilt_machine(lab, workstation, machine, target, pinned):
    first = {"connection": workstation.using(target.connection()), "timeoutSeconds": 0}
    ready, connection = (
        lab.plugin().create("SshReady", first),
        workstation.using(machine.connection()),
    )
    hint = Hint("if the VM was replaced, set `machine` to its id")
    pinned(hint.is_raised_by(lab.plugin().update, ready, {"connection": connection}))
    named = connection | {"hostKey": machine.host_key.public}
    for way in ({"machine": "vm-2"}, {"triggers": [2]}, {"connection": named}):
        updated = lab.plugin().update(ready, {"connection": connection} | way)
        assert updated.outputs["hostKey"] == machine.host_key.public


@pytest.mark.parametrize("way", ["triggers", "hostKey"])
def test_a_rebuilt_jump_host(lab, machine, target, way):
    inputs = {"connection": target.connection(jumpHosts=[machine.connection()])}
    ready = lab.plugin().create("SshReady", inputs)
    machine.sshd.host_keys = [lab.new_key()]
    machine.sshd.restart()
    inputs["until"] = {"command": "true"}
    Hint("if this jump host was rebuilt or replaced").is_raised_by(
        lab.plugin().update, ready, inputs
    )
    rekeyed = target.connection(jumpHosts=[machine.connection(hostKey=machine.host_key.public)])
    inputs |= {"triggers": ["bastion-2"]} if way == "triggers" else {"connection": rekeyed}
    assert lab.plugin().update(ready, inputs).outputs["hostKey"] == target.host_key.public


def test_a_damaged_host_key_in_state(plugin, target):
    inputs = {"connection": target.connection(), "until": {"command": "true"}}
    ready = plugin.create("SshReady", {"connection": target.connection()})
    damaged = dataclasses.replace(ready, outputs=ready.outputs | {"hostKeys": {"target": "x"}})
    Hint("change `triggers` to record it afresh").is_raised_by(plugin.update, damaged, inputs)
    assert (
        plugin.update(damaged, inputs | {"triggers": [2]}).outputs["hostKey"]
        == target.host_key.public
    )
