"""Oversized values and NULs are refused before any dial, briefly, by the field's name."""

import re

import pytest
from lab import PluginError
from lab.dropbear import Dropbear
from lab.listener import Listener, reset
from lab.machine import new_address
from lab.workstation import Workstation

KIB = 1024
COMMANDS = {
    "until.command": 128,
    "stdio.command": 128,
    "docker.command": 32,
    "connection.proxyCommand": 32,
}
USERS = {"connection.user": 4, "connection.proxy.user": 4}
PATHS = {
    "connection.privateKeyPath": 4,
    "connection.agentSocketPath": 4,
    "connection.knownHostsPath": 4,
    "connection.sshConfigPath": 4,
    "connection.proxy.privateKeyPath": 4,
    "socket.path": 4,
    "docker.socketPath": 4,
}
LIMITS_KIB = COMMANDS | USERS | PATHS | {"connection.password": 32, "connection.proxyUrl": 4}


@pytest.fixture
def server(lab):
    """Only counts connections."""
    listener = Listener(new_address(), 0, reset)
    lab.callback(listener.close)
    return listener


@pytest.fixture
def plugin(lab):
    Workstation(lab)  # So that an oversized name reaches no real DNS.
    return lab.plugin()


def hop(server):
    return {"host": server.address, "port": server.port}


def inputs_with(server, field, value):
    inputs = {"connection": hop(server), "timeoutSeconds": 0}
    *parents, name = field.split(".")
    inner = inputs
    for parent in parents:
        inner = inner.setdefault(parent, hop(server) if parent == "proxy" else {})
    inner[name] = value
    return inputs


def text_for(server, field, size):
    """A value with which nothing but its size is wrong."""
    if field == "connection.proxyUrl":
        return "socks5://me:" + f"@{server.address}:{server.port}".rjust(size - 12, "x")
    start = "true " if field in COMMANDS else "/" if field in PATHS else ""
    return (start + "x." * size)[:size]


def refusals(plugin, server, inputs):
    """The message of each entry point that takes these inputs."""
    calls = [lambda: plugin.check("TunnelTarget", inputs)]
    if not inputs.keys() & {"stdio", "socket", "docker"}:
        calls += [
            lambda: plugin.check("SshReady", inputs),
            lambda: plugin.invoke("waitForSsh", inputs),
        ]
    messages = []
    for call in calls:
        with pytest.raises(PluginError) as error:
            call()
        messages.append(str(error.value))
        assert len(messages[-1].encode()) < 4000
    assert server.connections == 0
    return messages


@pytest.mark.parametrize("field", LIMITS_KIB)
def test_an_oversized_value(plugin, server, field):
    limit = LIMITS_KIB[field]
    for size in (limit * KIB + 1, 1000 * KIB):
        inputs = inputs_with(server, field, text_for(server, field, size))
        for message in refusals(plugin, server, inputs):
            assert f"`{field}`" in message
            assert re.search(rf"\b{limit} KiB", message), message


@pytest.mark.parametrize("field", [field for field in LIMITS_KIB if field not in PATHS])
def test_a_value_just_under_its_limit_passes(plugin, server, field):
    inputs = inputs_with(server, field, text_for(server, field, LIMITS_KIB[field] * KIB - 1))
    assert plugin.check("TunnelTarget", inputs).keys() >= inputs.keys()


@pytest.mark.parametrize("field", COMMANDS | USERS | PATHS)
def test_a_nul(plugin, server, field):
    inputs = inputs_with(server, field, text_for(server, field, 10) + "\0x")
    for message in refusals(plugin, server, inputs):
        assert f"`{field}`" in message and "NUL" in message
        assert "\0" not in message


def test_16_jump_hosts_pass_and_17_do_not(plugin, server):
    def with_jump_hosts(count):
        return inputs_with(server, "connection.jumpHosts", [hop(server)] * count)

    assert len(plugin.check("SshReady", with_jump_hosts(16))["connection"]["jumpHosts"]) == 16
    for message in refusals(plugin, server, with_jump_hosts(17)):
        assert "`connection.jumpHosts`" in message
        assert re.search(r"\b16\b", message), message


def test_a_host_of_1_mb(plugin, server):
    for message in refusals(plugin, server, inputs_with(server, "connection.host", "x" * 10**6)):
        assert "`connection.host`" in message


@pytest.mark.parametrize(
    "names", [["x" * 10**6], [f"x{n}" for n in range(1000)]], ids=["one-of-1-mb", "a-thousand"]
)
def test_unknown_fields(plugin, server, names):
    inputs = {"connection": hop(server) | dict.fromkeys(names, 1), "timeoutSeconds": 0}
    for message in refusals(plugin, server, inputs):
        assert "is not a known field" in message


def test_dropbear_hangs_up_on_a_long_command_and_the_hint_says_so(lab, plugin):
    machine = lab.machine(sshd=False)
    Dropbear(machine).start()
    until = {"command": "true #" + "a" * 10 * KIB}
    with pytest.raises(PluginError, match="Dropbear hangs up on a command of over 9,000 bytes"):
        plugin.wait_for_ssh(machine.connection(), timeoutSeconds=0, until=until)
