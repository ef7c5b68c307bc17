"""Clients that stop reading. The built-in client can only hold up a whole SSH connection."""

import contextlib
import fcntl
import statistics
import struct
import termios
import time

import pytest
from lab import in_background, wait_until
from lab.streams import (
    abort,
    ask,
    commands_running,
    echoes,
    peak_memory_mib,
    read,
    read_to_end,
    serves,
)

both_clients = pytest.mark.parametrize("client", ["builtin", "openssh"])
CUT = "read nothing for 5 s"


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
    assert max(worst) < 4, "no client sat out the 5 s after which a stalled one is cut"


def test_one_that_holds_up_another_stream_is_cut_after_5_s(open_tunnel, service):
    tunnel = open_tunnel(**service.target("tcp"))
    engine = tunnel.plugin.engine
    with ask(tunnel, "echo") as neighbour:
        start = time.monotonic()
        with stalled(tunnel) as stream:
            wait_until(lambda: echoes(neighbour) and CUT in engine.messages("WARNING"), "the cut")
            assert 5 <= time.monotonic() - start < 15
            with pytest.raises(ConnectionResetError):
                read_to_end(stream)
        assert echoes(neighbour)


@pytest.mark.parametrize("client", ["openssh"])
def test_with_openssh_it_holds_up_no_other_stream(open_tunnel, service):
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


@pytest.mark.long
def test_a_stream_that_only_looks_idle_is_not_held_up_for_ever(open_tunnel, service):
    tunnel = open_tunnel(**service.target("tcp"))
    with ask(tunnel, "tardy") as neighbour, stalled(tunnel):
        assert read(neighbour, 8) == b"at last\n"
    tunnel.plugin.engine.wait_for("read nothing for 30 s", "WARNING")


@both_clients
@pytest.mark.parametrize("jumps", [False, True], ids=["direct", "behind-a-jump-host"])
def test_many_of_them_stay_under_100_mib(lab, open_tunnel, host, service, jumps):
    route = {"proxy": lab.machine().connection()} if jumps else {}
    tunnel = open_tunnel(host.connection(**route), **service.target("tcp"))
    with contextlib.ExitStack() as stack:
        # Twenty come together and share a connection; twenty more each find the last one stalled.
        together = [stack.enter_context(ask(tunnel, "zeros")) for _ in range(20)]
        for stream in together:
            stream.sendall(b"1000000000\n")
        for _ in range(20):
            stack.enter_context(stalled(tunnel))
        assert in_background(lambda: serves(tunnel)).result(timeout=30)
    assert peak_memory_mib(tunnel) < 100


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
