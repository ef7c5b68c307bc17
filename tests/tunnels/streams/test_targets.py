"""Targets that are mistyped, forbidden or not there yet."""

import re

import pytest
from lab import PluginError, in_background
from lab.dropbear import Dropbear
from lab.lab import unused_port
from lab.listener import Listener, says
from lab.machine import new_address
from lab.streams import connect, read, read_to_end

both_clients = pytest.mark.parametrize("client", ["builtin", "openssh"])
TCP = {"tcp": {"port": 5432}}
BAD_INPUTS = [
    ({"tcp": {}}, "tcp.*port"),
    ({"tcp": {"port": 0}}, "tcp.port"),
    ({"tcp": {"port": 70000}}, "tcp.port"),
    ({"tcp": {"port": 54.32}}, "tcp.port"),
    ({"tcp": {"port": "postgres"}}, "tcp.port"),
    ({"tcp": {"port": 5432, "host": "two words"}}, "tcp.host"),
    ({"tcp": {"port": 5432, "host": "localhost:5433"}}, "tcp.host.*tcp.port"),
    ({"tcp": {"port": 5432, "host": "admin@localhost"}}, "tcp.host"),
    ({"tcp": {"port": 5432, "hots": "localhost"}}, "hots"),
    ({"tcp": "localhost:5432"}, "tcp"),
    ({"socket": {}}, "socket.*path"),
    ({"socket": {"path": " "}}, "socket.path"),
    ({"socket": {"path": 7}}, "socket.path"),
    ({"stdio": {}}, "stdio.*command"),
    ({"stdio": {"command": ""}}, "stdio.command"),
    ({"stdio": {"command": ["cat"]}}, "stdio.command"),
    ({"docker": {"command": "sudo 'docker"}}, "docker.command"),
    ({"docker": {"socketPath": "docker.sock"}}, "docker.socketPath"),
    (TCP | {"docker": {}}, "docker.*tcp"),
    ({"socket": {"path": "/run/a"}, "stdio": {"command": "cat"}}, "socket.*stdio"),
    (TCP | {"localPort": 70000}, "localPort"),
    (TCP | {"localPort": -1}, "localPort"),
    ({"localPort": 2375}, "localPort"),
    (TCP | {"reconnectSeconds": -1}, "reconnectSeconds"),
]


def test_bad_input_names_its_field_before_any_dial(host, plugin):
    before = host.sshd.connections()
    for inputs, field in BAD_INPUTS:
        with pytest.raises(PluginError, match=field):
            plugin.check("TunnelTarget", {"connection": host.connection()} | inputs)
    assert host.sshd.connections() == before


@pytest.fixture
def greeter(lab):
    listener = Listener(new_address(), 0, says(b"hello", then_closes=True))
    lab.callback(listener.close)
    return listener


def reaching(listener):
    return {"host": listener.address, "port": listener.port}


def failure(open_tunnel, *args, **inputs):
    with pytest.raises(PluginError) as error:
        open_tunnel(*args, **inputs)
    return str(error.value)


@both_clients
@pytest.mark.parametrize("rule", ["AllowTcpForwarding no", "PermitOpen none", "restrict"])
def test_forbidden_forwarding_fails_at_once(open_tunnel, host, reconfigure, greeter, rule):
    if rule == "restrict":
        host.accounts.authorize(f"restrict {host.key.public}")
    else:
        reconfigure(rule)
    before = host.sshd.logins()
    message = failure(open_tunnel, tcp=reaching(greeter), timeoutSeconds=300)
    assert f"forbids forwarding to {greeter.address}:{greeter.port}" in message
    assert re.search(f"hint:.*{rule.split()[0]}", message)
    assert host.sshd.logins() == before + 1


@both_clients
def test_a_refused_port_is_told_apart_and_waited_for(lab, workstation, open_tunnel, host, greeter):
    greeter.stop_listening()
    message = failure(open_tunnel, tcp=reaching(greeter))
    assert f"could not connect to {greeter.address}:{greeter.port}" in message
    assert "forbid" not in message

    plugin = lab.plugin()
    inputs = {"connection": workstation.using(host.connection()), "tcp": reaching(greeter)}
    wait = in_background(lambda: plugin.create("TunnelTarget", inputs))
    plugin.engine.wait_for("could not connect")
    assert not wait.done()
    greeter.listen()
    assert wait.result().outputs["localHost"] == "127.0.0.1"


@both_clients
def test_dropbear_forwards_and_tells_forbidden_from_refused(lab, open_tunnel, greeter):
    machine = lab.machine(sshd=False)
    Dropbear(machine).start()
    with connect(open_tunnel(machine.connection(), tcp=reaching(greeter))) as stream:
        assert read_to_end(stream) == b"hello"
    closed = {"host": greeter.address, "port": unused_port()}
    assert "could not connect" in failure(open_tunnel, machine.connection(), tcp=closed)
    socket = {"path": "/run/lab/any.sock"}
    assert "`stdio`" in failure(open_tunnel, machine.connection(), socket=socket)

    machine.sshd.config = ["-j"]
    machine.sshd.restart()
    assert "forbids" in failure(open_tunnel, machine.connection(), tcp=reaching(greeter))


@both_clients
def test_a_service_that_stops_resets_clients_until_it_is_back(open_tunnel, greeter):
    tunnel = open_tunnel(tcp=reaching(greeter))
    greeter.stop_listening()
    with pytest.raises(ConnectionResetError), connect(tunnel) as stream:
        read_to_end(stream)
    tunnel.plugin.engine.wait_for(f"could not connect to {greeter.address}")
    greeter.listen()
    with connect(tunnel) as stream:
        assert read_to_end(stream) == b"hello"


def test_the_tcp_host_defaults_to_localhost(lab, open_tunnel):
    listener = Listener("127.0.0.1", 0, says(b"hello"))
    lab.callback(listener.close)
    with connect(open_tunnel(tcp={"port": listener.port})) as stream:
        assert read(stream, 5) == b"hello"


@both_clients
def test_a_missing_socket_is_named(open_tunnel):
    message = failure(open_tunnel, socket={"path": "/run/lab/missing.sock"})
    assert re.search(r"(?s)/run/lab/missing.sock.*hint:.*AllowStreamLocalForwarding", message)


@both_clients
def test_a_command_that_cannot_start_shows_its_status_and_stderr(open_tunnel):
    message = failure(open_tunnel, stdio={"command": "no-such-relay"})
    assert re.search(r"(?s)`stdio.command`.*status 127.*no-such-relay: not found.*hint:", message)
