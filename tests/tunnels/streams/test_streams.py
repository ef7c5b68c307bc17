"""What a stream carries, and what it leaves behind."""

import contextlib
import hashlib
import os
import random
import socket
import time
from pathlib import Path

import pytest
from lab import in_background, processes, wait_until
from lab.streams import (
    PLAIN_TARGETS,
    abort,
    ask,
    commands_running,
    echoes,
    memory_limit_mib,
    peak_memory_mib,
    read_to_end,
    serves,
)

pytestmark = pytest.mark.parametrize("client", ["builtin", "openssh"])
MIB = 1 << 20


@pytest.mark.parametrize("kind", PLAIN_TARGETS)
def test_an_answer_that_follows_a_half_close_arrives_whole(open_tunnel, service, kind):
    tunnel = open_tunnel(**service.target(kind))
    data = random.Random(1).randbytes(3 * MIB)
    with ask(tunnel, "late") as stream:
        stream.sendall(data)
        stream.shutdown(socket.SHUT_WR)
        assert read_to_end(stream) == data
    assert not tunnel.plugin.engine.messages("WARNING")


def test_a_command_that_closes_its_output_first_gets_all_its_input(open_tunnel, host, service):
    tunnel = open_tunnel(**service.target("stdio"))
    counted = f"/run/lab/counted-{tunnel.local_address[1]}"
    with ask(tunnel, "mute") as stream:
        stream.sendall(f"{counted}\n".encode() + bytes(MIB))
        stream.shutdown(socket.SHUT_WR)
        assert read_to_end(stream) == b""
    show = ["/bin/sh", "-c", f"cat {counted} || true"]
    assert wait_until(lambda: host.sandbox.run(*show).strip(), "the count", timeout=20) == str(MIB)


def test_slow_readers_get_the_last_bytes_of_their_commands(open_tunnel, service):
    """A command's exit status can overtake the end of its output."""
    tunnel = open_tunnel(**service.target("stdio"))
    size = 12 * MIB

    def read_slowly():
        received = 0
        with ask(tunnel, "zeros") as stream:
            stream.sendall(b"%d\n" % size)
            while data := stream.recv(64 * 1024):
                received += len(data)
                time.sleep(0.005)
        return received

    readers = [in_background(read_slowly) for _ in range(8)]
    assert [each.result() for each in readers] == [size] * 8


def echo_checksums(stream, seed, mebibytes):
    block, sent, received = random.Random(seed).randbytes(MIB), hashlib.sha1(), hashlib.sha1()

    def send():
        for turn in range(mebibytes):
            data = block[turn:] + block[:turn]
            sent.update(data)
            stream.sendall(data)
        stream.shutdown(socket.SHUT_WR)

    with stream:
        sending = in_background(send)
        while data := stream.recv(MIB):
            received.update(data)
        sending.result()
    return sent.hexdigest(), received.hexdigest()


@pytest.mark.parametrize("kind", ["tcp", "stdio"])
def test_256_mib_each_way_on_eight_streams_across_rekeying(
    open_tunnel, host, reconfigure, service, kind
):
    reconfigure("RekeyLimit 16M", "LogLevel DEBUG1")
    tunnel = open_tunnel(**service.target(kind))
    streams = [ask(tunnel, "echo") for _ in range(8)]
    start = len(host.sshd.log())
    transfers = [
        in_background(lambda seed=seed: echo_checksums(streams[seed], seed, 32))
        for seed in range(8)
    ]
    for transfer in transfers:
        sent, received = transfer.result()
        assert sent == received
    assert host.sshd.log()[start:].count("SSH2_MSG_NEWKEYS received") >= 8
    assert peak_memory_mib(tunnel) < memory_limit_mib(tunnel, 8)


def test_25_open_streams_under_max_sessions_2(open_tunnel, host, reconfigure, service):
    reconfigure("MaxSessions 2")
    tunnel = open_tunnel(**service.target("stdio"))
    before = host.sshd.logins()
    with contextlib.ExitStack() as stack:
        opening = [in_background(lambda: ask(tunnel, "echo")) for _ in range(25)]
        streams = [stack.enter_context(each.result()) for each in opening]
        assert all(echoes(stream, b"stream %d" % n) for n, stream in enumerate(streams))
    assert 13 <= host.sshd.logins() - before <= 25


def test_50_clients_at_once_under_max_startups_2(open_tunnel, host, reconfigure, service):
    reconfigure("MaxStartups 2")
    tunnel = open_tunnel(**service.target("stdio"))
    start = len(host.sshd.log())
    with contextlib.ExitStack() as stack:
        opening = [in_background(lambda: ask(tunnel, "echo")) for _ in range(50)]
        streams = [stack.enter_context(each.result()) for each in opening]
        assert all(map(echoes, streams))
    assert "MaxStartups" not in host.sshd.log()[start:], "no connection was turned away"


def test_forwarded_streams_share_one_login(open_tunnel, host, reconfigure, service):
    reconfigure("MaxSessions 2", "MaxStartups 2")
    tunnel = open_tunnel(**service.target("tcp"))
    before = host.sshd.logins()
    with contextlib.ExitStack() as stack:
        opening = [in_background(lambda: ask(tunnel, "echo")) for _ in range(50)]
        streams = [stack.enter_context(each.result()) for each in opening]
        assert all(map(echoes, streams))
    assert host.sshd.logins() == before + 1


def descriptors(tunnel):
    """Those of the plugin and of any `ssh` that it runs."""
    plugin, count = tunnel.plugin.process.pid, 0
    for pid in [plugin, *processes.descendants(plugin)]:
        with contextlib.suppress(OSError):
            count += len(os.listdir(Path(f"/proc/{pid}/fd")))
    return count


@pytest.mark.parametrize("kind", ["tcp", "stdio"])
def test_200_aborted_connections_leave_nothing(open_tunnel, host, service, kind):
    tunnel = open_tunnel(**service.target(kind))
    unconnected = descriptors(tunnel)
    assert serves(tunnel)
    connected, logins = descriptors(tunnel), host.sshd.logins()

    for turn in range(200):
        stream = ask(tunnel, "echo" if turn % 10 else "flood")
        stream.sendall(bytes(20_000))
        assert stream.recv(1)
        abort(stream)

    spare_connections = host.sshd.logins() - logins
    allowed = connected + min(spare_connections * (connected - unconnected), 100)
    wait_until(lambda: descriptors(tunnel) <= allowed, "the descriptors to close", timeout=20)
    wait_until(lambda: not commands_running(host, "cat "), "the floods to end", timeout=20)
    wait_until(lambda: len(commands_running(host, "cat")) == 1, "only the machine's own `cat`")
    assert serves(tunnel)


def test_a_command_that_fails_delivers_its_output_and_is_logged(open_tunnel, service):
    tunnel = open_tunnel(**service.target("stdio"))
    with ask(tunnel, "fail") as stream:
        assert read_to_end(stream) == b""
    tunnel.plugin.engine.wait_for("status 3", "WARNING")
    tunnel.plugin.engine.wait_for("the disk is full", "WARNING")
    assert serves(tunnel)


def test_a_command_that_is_killed_resets_its_client(open_tunnel, service):
    tunnel = open_tunnel(**service.target("stdio"))
    with pytest.raises(ConnectionResetError), ask(tunnel, "die") as stream:
        read_to_end(stream)
    tunnel.plugin.engine.wait_for("`stdio.command`", "WARNING")
    assert serves(tunnel)
