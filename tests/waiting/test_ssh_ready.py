"""The SshReady resource, driven as the engine drives it."""

import pytest
from lab import UNKNOWN, PluginError, Secret
from pulumi.runtime.proto.provider_pb2 import DiffResponse


def test_create_records_the_host_and_keeps_stdout_secret(machine, plugin):
    inputs = {"connection": machine.connection(), "until": {"command": "printf token"}}
    outputs = plugin.create("SshReady", inputs).outputs
    expected = {
        "host": machine.address,
        "port": machine.port,
        "user": "root",
        "hostKey": machine.host_key.public,
        "hostKeyFingerprint": machine.host_key.fingerprint,
        "stdout": Secret("token"),
    }
    assert {name: outputs.get(name) for name in expected} == expected


def test_a_secret_host_stays_secret_in_the_outputs(machine, plugin):
    connection = machine.connection(host=Secret(machine.address))
    outputs = plugin.create("SshReady", {"connection": connection}).outputs
    assert outputs["host"] == Secret(machine.address)


@pytest.mark.parametrize("kind", ["SshReady", "TunnelTarget"])
def test_a_preview_never_dials(machine, plugin, kind):
    for connection in (machine.connection(), machine.connection(host=UNKNOWN), UNKNOWN):
        planned = plugin.create(kind, {"connection": connection}, preview=True)
        # The engine takes an absent output for an unknown one.
        assert planned.outputs.get("hostKey", UNKNOWN) == UNKNOWN
    assert machine.sshd.connections() == 0


def test_only_a_real_update_dials_again(machine, plugin):
    inputs = {"connection": machine.connection(), "triggers": [1]}
    ready = plugin.create("SshReady", inputs)
    assert plugin.diff(ready, inputs).changes == DiffResponse.DIFF_NONE

    changed = inputs | {"triggers": [2]}
    diff = plugin.diff(ready, changed)
    assert diff.changes == DiffResponse.DIFF_SOME
    assert [path.partition("[")[0] for path in diff.detailedDiff] == ["triggers"]
    assert not diff.replaces
    planned = plugin.update(ready, changed, preview=True)
    assert planned.outputs.get("hostKey", UNKNOWN) == UNKNOWN
    assert machine.sshd.connections() == 1

    plugin.update(ready, changed)
    assert machine.sshd.logins() == 2


def test_read_and_delete_need_no_network(machine, plugin):
    ready = plugin.create("SshReady", {"connection": machine.connection()})
    assert plugin.read(ready) == ready
    plugin.delete(ready)
    assert machine.sshd.connections() == 1


def test_the_first_host_key_is_pinned_until_triggers_change(lab, machine, plugin):
    inputs = {"connection": machine.connection(), "triggers": ["first"]}
    ready = plugin.create("SshReady", inputs)

    machine.move()
    ready = plugin.update(ready, inputs | {"connection": machine.connection()})
    assert ready.outputs["host"] == machine.address

    other = lab.machine()
    inputs["connection"] = other.connection()
    with pytest.raises(PluginError, match="triggers") as error:
        plugin.update(ready, inputs)
    assert machine.host_key.fingerprint in str(error.value)
    assert other.host_key.fingerprint in str(error.value)
    assert other.sshd.connections() == 1, "a changed pin is not retried"
    assert "publickey" not in other.sshd.log(), "no credentials were sent"

    renewed = plugin.update(ready, inputs | {"triggers": ["second"]})
    assert renewed.outputs["hostKey"] == other.host_key.public


def test_a_given_host_key_replaces_the_pin(lab, machine, plugin):
    ready = plugin.create("SshReady", {"connection": machine.connection()})
    other = lab.machine()
    connection = other.connection(hostKey=other.host_key.public)
    renewed = plugin.update(ready, {"connection": connection})
    assert renewed.outputs["hostKey"] == other.host_key.public
