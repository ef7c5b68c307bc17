"""Clients that stop reading. None is cut, and none holds up another stream."""

import contextlib
import fcntl
import statistics
import struct
import termios
import time

import pytest
from lab import in_background, wait_until
from lab.relay import Relay
from lab.slow_clients import SlowClients
from lab.streams import (
    abort,
    ask,
    commands_running,
    connect,
    echoes,
    memory_limit_mib,
    peak_memory_mib,
    read,
    read_to_end,
    serves,
    window_mib,
)
from lab.usage import memory_mib

both_clients = pytest.mark.parametrize("client", ["builtin", "openssh"])
both_routes = pytest.mark.parametrize("route", ["direct", "behind-a-jump-host"], indirect=True)
MIB = 1 << 20


@pytest.fixture
def route(request, lab, host):
    """A connection to `host`."""
    return host.connection(proxy=None if request.param == "direct" else lab.machine().connection())


def unread(stream):
    return struct.unpack("i", fcntl.ioctl(stream, termios.FIONREAD, bytes(4)))[0]


def stalled(tunnel):
    """A client whose socket has filled up."""
    stream = ask(tunnel, "flood")
    wait_until(lambda: unread(stream) > 30_000, "the client's socket to fill")
    return stream


def seconds_to_serve(tunnel):
    start = time.monotonic()
    assert serves(tunnel)
    return time.monotonic() - start


@both_clients
@pytest.mark.parametrize("kind", ["tcp", "stdio"])
def test_a_new_client_waits_less_than_a_second(open_tunnel, service, kind):
    tunnel = open_tunnel(**service.target(kind))
    worst = []
    for _ in range(3):
        with stalled(tunnel):
            # Clients keep coming while the buffers behind the socket fill too.
            end, delays = time.monotonic() + 0.7, []
            while time.monotonic() < end:
                delays.append(seconds_to_serve(tunnel))
            worst.append(max(delays))
    assert statistics.median(worst) < 1, worst
    assert max(worst) < 4, worst


@both_routes
def test_40_that_pause_or_trickle_get_every_byte_on_one_login(
    lab, open_tunnel, host, service, route
):
    tunnel = open_tunnel(route, **service.target("tcp"))
    logins = host.sshd.logins()
    with ask(tunnel, "echo") as neighbour:
        clients = SlowClients(lab, tunnel, 40)
        for _ in range(12):
            time.sleep(0.5)
            assert echoes(neighbour, bytes(MIB))
            assert serves(tunnel)
        assert clients.drain() == [0] * 40
    assert host.sshd.logins() == logins + 1
    assert not tunnel.plugin.engine.messages("WARNING")


@pytest.mark.parametrize("kind", ["tcp", "stdio"])
def test_a_pause_of_9_s_beside_a_busy_stream_loses_nothing(lab, open_tunnel, service, kind):
    tunnel = open_tunnel(**service.target(kind))
    with ask(tunnel, "echo") as busy:
        paused = SlowClients(lab, tunnel, 1)
        end = time.monotonic() + 9
        while time.monotonic() < end:
            assert echoes(busy, bytes(64 << 10))
            time.sleep(0.05)
        assert paused.drain() == [0]
    assert not tunnel.plugin.engine.messages("WARNING")


@both_clients
def test_one_holds_up_no_other_stream(open_tunnel, service):
    tunnel = open_tunnel(**service.target("tcp"))
    with ask(tunnel, "echo") as neighbour, stalled(tunnel) as stream:
        assert echoes(neighbour, bytes(32 << 20))
        assert read(stream, 32 << 20) == bytes(32 << 20)
    assert not tunnel.plugin.engine.messages("WARNING")


def test_one_may_pause_beside_an_idle_stream(open_tunnel, service):
    tunnel = open_tunnel(**service.target("tcp"))
    size = 64 << 20
    with ask(tunnel, "echo") as idle, ask(tunnel, "zeros") as stream:
        stream.sendall(b"%d\n" % size)
        wait_until(lambda: unread(stream) > 30_000, "the client's socket to fill")
        # The pause is the subject. New clients come meanwhile, and must not count as neighbours.
        end = time.monotonic() + 7
        while time.monotonic() < end:
            time.sleep(1)
            assert serves(tunnel)
        assert read_to_end(stream) == bytes(size)
        assert echoes(idle)
    assert not tunnel.plugin.engine.messages("WARNING")


def test_a_stream_that_only_looks_idle_is_not_held_up(open_tunnel, service):
    tunnel = open_tunnel(**service.target("tcp"))
    with ask(tunnel, "tardy") as neighbour, stalled(tunnel) as stream:
        assert read(neighbour, 8) == b"at last\n"
        assert read(stream, 32 * MIB) == bytes(32 * MIB)
    assert not tunnel.plugin.engine.messages("WARNING")


@both_clients
@both_routes
def test_many_of_them_stay_under_100_mib(open_tunnel, service, route):
    tunnel = open_tunnel(route, **service.target("tcp"))
    with contextlib.ExitStack() as stack:
        # Twenty come together; twenty more each find the last one stalled.
        together = [stack.enter_context(ask(tunnel, "zeros")) for _ in range(20)]
        for stream in together:
            stream.sendall(b"1000000000\n")
        for _ in range(20):
            stack.enter_context(stalled(tunnel))
        assert in_background(lambda: serves(tunnel)).result(timeout=30)
    assert peak_memory_mib(tunnel) < memory_limit_mib(tunnel, 40)


def wait_for_memory_to_settle(tunnel):
    def settled():
        before = peak_memory_mib(tunnel)
        time.sleep(1)
        return peak_memory_mib(tunnel) == before

    wait_until(settled, "the plugin's memory to stop growing")


def test_on_a_far_link_each_holds_at_most_two_windows(lab, open_tunnel, host, service):
    relay = Relay(lab, host)
    relay.delay(0.3)
    tunnel = open_tunnel(relay.connection(), **service.target("tcp"))
    assert serves(tunnel)
    tunnel.plugin.engine.wait_for("each stream has a window of", "DEBUG")
    window, idle = window_mib(tunnel), memory_mib(tunnel.plugin, "VmRSS")
    assert window >= 8
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(stalled(tunnel)) for _ in range(6)]
        wait_for_memory_to_settle(tunnel)
        # The worst case: the plugin takes up a full window, and the server sends the next.
        for stream in streams:
            assert read(stream, 6 * MIB) == bytes(6 * MIB)
        wait_for_memory_to_settle(tunnel)
    assert peak_memory_mib(tunnel) - idle < len(streams) * 2 * window + 20


@pytest.mark.parametrize(("delay", "size"), [(0, 768 << 10), (0.3, 7 * MIB)], ids=["near", "far"])
@pytest.mark.parametrize(("kind", "last_word"), [("tcp", "send eof"), ("stdio", "send close")])
def test_a_reply_that_has_arrived_whole_survives_a_cut(
    lab, open_tunnel, host, reconfigure, service, kind, last_word, delay, size
):
    """The reply fits in one window, so the server can send it all to a client that reads none."""
    reconfigure("LogLevel DEBUG2")
    relay = Relay(lab, host)
    relay.delay(delay)
    tunnel = open_tunnel(relay.connection(), **service.target(kind))
    with ask(tunnel, "echo") as neighbour, ask(tunnel, "zeros") as stream:
        start = len(host.sshd.log())
        stream.sendall(b"%d\n" % size)
        wait_until(lambda: last_word in host.sshd.log()[start:], "sshd to send the whole reply")
        assert echoes(neighbour), "this follows the reply on the link"
        relay.cut()
        with pytest.raises(ConnectionResetError):
            read_to_end(neighbour)
        assert read_to_end(stream) == bytes(size)


def test_a_byte_sent_after_the_far_side_closed_costs_no_data(open_tunnel, host):
    """It would draw a reset from a closed socket, along with whatever that had not sent yet."""
    host.install("reply", "read -r _ || exit 0; head -c 900000 /dev/zero")
    with connect(open_tunnel(stdio={"command": "reply"})) as stream:
        stream.sendall(b"\n")
        wait_until(lambda: unread(stream) > 30_000, "the client's socket to fill")
        # The pause is the subject.
        time.sleep(1)
        stream.sendall(b"heartbeat")
        assert read(stream, 900_000) == bytes(900_000)


def test_what_arrived_before_a_cut_comes_before_the_reset(lab, open_tunnel, host):
    host.install("half", "head -c 600000 /dev/zero; read -r _")
    relay = Relay(lab, host)
    tunnel = open_tunnel(relay.connection(), stdio={"command": "half"})
    with connect(tunnel) as stream, connect(tunnel) as later:
        assert read(later, 600_000) == bytes(600_000)
        wait_until(lambda: unread(stream) > 30_000, "the client's socket to fill")
        time.sleep(1)
        relay.cut()
        tunnel.plugin.engine.wait_for("the connection was lost", "WARNING")
        assert read(stream, 600_000) == bytes(600_000)
        with pytest.raises(ConnectionResetError):
            read_to_end(stream)


@both_clients
def test_a_server_that_stops_reading_pushes_back_on_its_client_alone(open_tunnel, service):
    tunnel = open_tunnel(**service.target("tcp"))
    with ask(tunnel, "echo") as neighbour, ask(tunnel, "deaf") as stream:
        stream.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(200):
                stream.sendall(bytes(1 << 20))
        assert echoes(neighbour)
        assert serves(tunnel)
    assert peak_memory_mib(tunnel) < 100


@both_routes
def test_blocked_uploads_hold_up_no_other_stream(open_tunnel, host, service, route):
    tunnel = open_tunnel(route, **service.target("tcp"))
    logins = host.sshd.logins()

    def upload_until_blocked(stream):
        stream.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(200):
                stream.sendall(bytes(MIB))

    with contextlib.ExitStack() as stack:
        neighbour = stack.enter_context(ask(tunnel, "echo"))
        streams = [stack.enter_context(ask(tunnel, "deaf")) for _ in range(4)]
        uploads = [in_background(lambda each=each: upload_until_blocked(each)) for each in streams]
        for upload in uploads:
            upload.result()
        assert echoes(neighbour, bytes(8 * MIB))
        assert serves(tunnel)
    assert host.sshd.logins() == logins + 1


def test_a_command_that_reads_nothing_ends_with_its_client(open_tunnel, host, service):
    # sshd passes no signal to root's commands, and `ssh` sends none.
    host.accounts.add("deploy", keys=[host.key])
    tunnel = open_tunnel(host.connection(user="deploy"), **service.target("stdio"))
    before = len(commands_running(host, "sleep"))
    stream = ask(tunnel, "deaf")
    wait_until(lambda: len(commands_running(host, "sleep")) > before, "the command to start")
    abort(stream)
    wait_until(lambda: len(commands_running(host, "sleep")) == before, "it to end", timeout=20)


@both_clients
def test_a_command_of_root_that_reads_nothing_ends_with_the_tunnel(open_tunnel, host, service):
    tunnel = open_tunnel(**service.target("stdio"))
    before = len(commands_running(host, "sleep"))
    with ask(tunnel, "deaf"):
        wait_until(lambda: len(commands_running(host, "sleep")) > before, "the command to start")
        tunnel.plugin.close()
    wait_until(lambda: len(commands_running(host, "sleep")) == before, "it to end", timeout=20)
