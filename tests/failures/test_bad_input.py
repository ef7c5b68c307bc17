"""Bad input fails before any dial and names the field."""

import pytest
from lab import PluginError


def cut_off(key):
    return key.private[: len(key.private) // 2]


def bad_inputs(machine):
    """Pairs of inputs and the name that their error must hold."""
    good = machine.connection()
    yield {}, "connection"
    for changes, field in [
        ({"host": None}, "host"),
        ({"host": "  "}, "host"),
        ({"host": 7}, "host"),
        ({"port": 70000}, "port"),
        ({"port": -1}, "port"),
        ({"port": 22.5}, "port"),
        ({"privateKey": cut_off(machine.key)}, "privateKey"),
        ({"privateKey": machine.key.public}, "privateKey"),
        ({"hostKey": "not a key"}, "hostKey"),
        ({"perDialTimeout": -1}, "perDialTimeout"),
        ({"usr": "root"}, "usr"),
    ]:
        yield {"connection": machine.connection(**changes)}, field
    for changes, field in [
        ({"timeoutSeconds": -5}, "timeoutSeconds"),
        ({"timeoutSeconds": "soon"}, "timeoutSeconds"),
        ({"pollSeconds": -1}, "pollSeconds"),
        ({"until": {"dokcer": True}}, "dokcer"),
        ({"timeout": 5}, "timeout"),
    ]:
        yield {"connection": good} | changes, field


@pytest.mark.parametrize("entry_point", ["waitForSsh", "SshReady", "TunnelTarget"])
def test_each_entry_point_names_the_field(machine, plugin, entry_point):
    call = plugin.invoke if entry_point == "waitForSsh" else plugin.create
    for inputs, field in bad_inputs(machine):
        with pytest.raises(PluginError, match=rf"\b{field}\b") as error:
            call(entry_point, inputs)
        assert not machine.key.appears_in(str(error.value))
    assert machine.sshd.connections() == 0


@pytest.mark.cli
def test_the_cli_names_the_field_and_prints_no_key(lab, machine, stack):
    stack.settings |= {
        "machine": {"address": machine.address, "port": machine.port},
        "privateKey": cut_off(lab.key),
    }
    output = stack.run("preview", fails=True).output
    assert "connection.privateKey" in output
    assert not lab.key.appears_in(output)
    assert machine.sshd.connections() == 0
