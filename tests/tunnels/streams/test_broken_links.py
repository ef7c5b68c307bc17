"""Links that are cut or go silent, and servers that restart."""

import contextlib
import json
import select

import pytest
from lab import in_background
from lab.raw_http import reply, send, stays_silent
from lab.relay import Relay
from lab.streams import ask, connect, echoes, read_to_end, serves

both_clients = pytest.mark.parametrize("client", ["builtin", "openssh"])
DIRECT = "forwarding Docker's socket directly"


@pytest.fixture
def relay(lab, host):
    return Relay(lab, host)


@pytest.fixture
def target(request, service, docker):
    """Tunnel inputs, by the name that the test is parametrised with."""
    ways_to_docker = {"direct": {}, "dial-stdio": {"docker": {"command": "docker"}}}
    name = request.param
    return ways_to_docker[name] if name in ways_to_docker else service.target(name)


def over(*names):
    return pytest.mark.parametrize("target", names, indirect=True)


def warmed_up(tunnel):
    assert serves(tunnel)
    if not tunnel.inputs.keys() & {"docker", "tcp", "socket", "stdio"}:
        tunnel.plugin.engine.wait_for(DIRECT)
    return tunnel


@both_clients
@over("tcp", "stdio", "direct", "dial-stdio")
def test_the_next_client_is_served_after_a_cut_and_a_restart(open_tunnel, host, relay, target):
    tunnel = warmed_up(open_tunnel(relay.connection(), **target))
    relay.cut()
    assert serves(tunnel)
    host.sshd.restart()
    assert serves(tunnel)

    relay.refuse()
    relay.cut()
    held = in_background(lambda: serves(tunnel))
    tunnel.plugin.engine.wait_for("refused")
    relay.forward()
    assert held.result()


@pytest.mark.parametrize(
    ("client", "target"),
    [("builtin", "tcp"), ("builtin", "direct"), ("openssh", "tcp")],
    indirect=["target"],
)
def test_the_next_client_is_served_after_a_link_goes_silent(open_tunnel, relay, target):
    tunnel = warmed_up(open_tunnel(relay.connection(), **target))
    relay.go_silent()
    assert serves(tunnel)


@over("tcp")
@pytest.mark.long
def test_keepalives_end_idle_streams_on_a_silent_link_and_no_others(
    lab, open_tunnel, host, relay, target
):
    """Loopback answers within the timer's own error. Each tunnel is one more chance to miscount."""
    routes = [host.connection()] * 5 + [host.connection(proxy=lab.machine().connection())]
    healthy = [open_tunnel(route, **target) for route in routes]
    silent = open_tunnel(relay.connection(), **target)
    with contextlib.ExitStack() as stack:
        *idle, doomed = [stack.enter_context(ask(each, "echo")) for each in (*healthy, silent)]
        relay.go_silent()
        assert select.select(idle, [], [], 37)[0] == []
        assert all(map(echoes, idle))
        with pytest.raises(ConnectionResetError):
            read_to_end(doomed)
    silent.plugin.engine.wait_for("did not answer keepalives for 20 s", "WARNING")


@both_clients
@over("tcp", "socket", "stdio")
def test_a_stream_cut_midway_resets_its_client_and_logs_the_cause(open_tunnel, host, target):
    tunnel = open_tunnel(**target)
    with ask(tunnel, "echo") as stream:
        assert echoes(stream)
        host.sshd.restart()
        with pytest.raises(ConnectionResetError):
            read_to_end(stream)
    tunnel.plugin.engine.wait_for("the connection was lost", "WARNING")
    assert host.address in tunnel.plugin.engine.messages("WARNING")
    assert serves(tunnel)


@over("tcp")
def test_a_client_held_in_vain_is_reset_and_the_cause_is_logged(open_tunnel, host, target):
    tunnel = warmed_up(open_tunnel(**target, reconnectSeconds=1))
    host.sshd.stop()
    with connect(tunnel) as stream, pytest.raises(ConnectionResetError):
        read_to_end(stream)
    tunnel.plugin.engine.wait_for("refused", "ERROR")
    host.sshd.start()
    assert serves(tunnel)


@over("direct")
def test_a_held_network_read_is_never_answered_or_closed(open_tunnel, host, target):
    tunnel = warmed_up(open_tunnel(**target, reconnectSeconds=1))
    host.sshd.stop()
    with connect(tunnel) as network, connect(tunnel) as volume:
        send(network, "/networks/backend")
        send(volume, "/volumes/data")
        status, body = reply(volume)
        assert status == 502
        assert "refused" in json.loads(body)["message"]
        assert stays_silent(network)


@both_clients
@over("direct", "dial-stdio")
def test_a_cut_network_read_is_never_answered_or_closed(open_tunnel, relay, target):
    tunnel = warmed_up(open_tunnel(relay.connection(), **target))
    with connect(tunnel) as network, connect(tunnel) as volume, connect(tunnel) as change:
        for stream in (network, volume, change):
            send(stream, "/_ping")
            assert reply(stream) == (200, b"OK")
        relay.go_silent()
        send(network, "/networks/backend")
        send(volume, "/volumes/data")
        send(change, "/volumes/data", "DELETE")
        relay.cut()
        assert read_to_end(volume) == b"", "closed unanswered, so that the client asks again"
        assert reply(change)[0] == 502
        tunnel.plugin.engine.wait_for("the connection was lost", "WARNING")
        assert serves(tunnel)
        assert stays_silent(network)


@over("direct", "dial-stdio")
def test_clients_are_held_while_dockerd_restarts(open_tunnel, docker, target):
    tunnel = warmed_up(open_tunnel(**target))
    engine = tunnel.plugin.engine
    docker.stop()
    try:
        held = [in_background(lambda: tunnel.docker.request("GET", "/_ping")) for _ in range(3)]
        engine.wait_for("Docker is not answering")
    finally:
        docker.start()
    assert [each.result() for each in held] == [(200, b"OK")] * 3
