"""Faults of a tunnel's target, its local address and its state."""

import contextlib
import os
import signal
import socket
from pathlib import Path

import pytest
from lab.dropbear import Dropbear
from lab.hints import Hint
from lab.lab import unused_port
from lab.listener import Listener, says
from lab.streams import SOCKET, StreamService, connect, read, read_to_end
from lab.tools import tool

HELLO = {"command": "echo hello; cat"}


@pytest.fixture(scope="module")
def host(shared_lab):
    return shared_lab.machine(docker=True)


def greets(tunnel):
    with connect(tunnel) as stream:
        return read(stream, 6) == b"hello\n"


def test_two_targets(lab, host):
    Hint("make a tunnel for each").is_raised_by(
        lab.tunnel, host.connection(), docker={}, stdio=HELLO
    )
    assert greets(lab.tunnel(host.connection(), stdio=HELLO))
    assert lab.tunnel(host.connection(), docker={}).docker.daemon_id()


def test_a_port_for_a_docker_socket(lab, host):
    port, hint = unused_port(), Hint('remove it, or set `docker.listen: "tcp"`')
    hint.is_raised_by(lab.tunnel, host.connection(), localPort=port)
    assert (
        lab.tunnel(host.connection(), localPort=port, docker={"listen": "tcp"}).local_address[1]
        == port
    )


def echoes(tunnel):
    with connect(tunnel) as stream:
        stream.sendall(b"echo\n")
        return read(stream, 6) == b"ready\n"


@pytest.mark.parametrize("fault", ["port", "socket", "not-found", "fails"])
def test_a_service_that_is_not_running(lab, workstation, machine, target, pinned, fault):
    tcp, stdio = (
        {"host": machine.address, "port": target.port},
        Hint("run `stdio.command` on the host"),
    )
    hint, wrong = {
        "port": (Hint("check that the service is running"), {"tcp": tcp}),
        "socket": (Hint("check that the socket exists"), {"socket": {"path": SOCKET}}),
        "not-found": (stdio, {"stdio": {"command": "no-such-relay"}}),
        "fails": (stdio, {"stdio": {"command": "echo The disk is full. >&2; exit 3"}}),
    }[fault]
    connection = workstation.using(machine.connection())
    pinned(hint.is_raised_by(lab.tunnel, connection, timeoutSeconds=0, **wrong))
    tcp["port"] = StreamService(machine).port
    right = {"stdio": {"command": "service"}} if "stdio" in wrong else wrong
    assert echoes(lab.tunnel(connection, timeoutSeconds=0, **right))


def test_a_server_that_forbids_forwarding(lab, workstation, pinned):
    machine = lab.machine(sshd_config=["AllowTcpForwarding no"])
    connection, tcp = (
        workstation.using(machine.connection()),
        {"host": machine.address, "port": machine.port},
    )
    hint = Hint("allow it with `AllowTcpForwarding`")
    pinned(hint.is_raised_by(lab.tunnel, connection, tcp=tcp, timeoutSeconds=0))
    machine.sshd.reconfigure("AllowTcpForwarding yes")
    with connect(lab.tunnel(connection, tcp=tcp, timeoutSeconds=0)) as stream:
        assert read(stream, 4) == b"SSH-"


def test_a_server_that_forwards_no_sockets(lab):
    machine = lab.machine(sshd=False)
    Dropbear(machine).start()
    StreamService(machine)
    hint = Hint("use a `stdio` target with a relay")
    hint.is_raised_by(lab.tunnel, machine.connection(), socket={"path": SOCKET}, timeoutSeconds=0)
    relay = {"command": f"{tool('socat')} - UNIX-CONNECT:{SOCKET}"}
    assert echoes(lab.tunnel(machine.connection(), stdio=relay))


@pytest.mark.long
def test_more_clients_than_the_server_has_room_for(lab):
    machine = lab.machine(sshd_config=["MaxSessions 1"])
    tunnel = lab.tunnel(machine.connection(), stdio=HELLO, reconnectSeconds=15)

    def open_streams(stack, count):
        for _ in range(count):
            assert read(stack.enter_context(connect(tunnel)), 6) == b"hello\n"

    with contextlib.ExitStack() as stack:
        open_streams(stack, 32)
        with pytest.raises(ConnectionResetError):
            read_to_end(stack.enter_context(connect(tunnel)))
    tunnel.plugin.engine.wait_for("are full", "ERROR")
    Hint("raise `MaxSessions` in sshd_config").is_in(tunnel.plugin.engine.messages("ERROR"))
    machine.sshd.reconfigure("MaxSessions 10")
    with contextlib.ExitStack() as stack:
        open_streams(stack, 33)


@pytest.mark.usefixtures("builtin")
def test_a_chosen_port_that_is_taken(lab, host, pinned):
    other, inputs = Listener("127.0.0.1", lab.port, says()), {"stdio": HELLO, "localPort": lab.port}
    lab.callback(other.close)
    pinned(Hint("stop what is using port").is_raised_by(lab.tunnel, host.connection(), **inputs))
    other.close()
    assert greets(lab.tunnel(host.connection(), **inputs))


def test_a_stored_port_that_is_taken(lab, host):
    tunnel = lab.tunnel(host.connection(), stdio=HELLO)
    tunnel.plugin.close()
    with socket.create_server(tunnel.local_address):
        Hint("stop what is using port").is_raised_by(tunnel.listen)
        tunnel.update(localPort=unused_port())
        assert greets(tunnel)


def test_something_in_the_place_of_its_folder(lab, host):
    tunnel = lab.tunnel(host.connection())
    tunnel.plugin.close()
    folder = Path(tunnel.docker.path).parent
    folder.touch()
    try:
        assert str(folder) in Hint("once no other operation on this stack").is_raised_by(
            tunnel.listen
        )
    finally:
        folder.unlink()
    tunnel.reopen()
    assert tunnel.docker.daemon_id()


@pytest.mark.parametrize(
    ("hint", "is_replaced"),
    [
        (Hint("keep whatever cleans /tmp away"), False),
        (Hint("which makes the socket afresh"), True),
    ],
    ids=repr,
)
def test_a_folder_that_is_cleaned_away(lab, host, hint, is_replaced):
    tunnel = lab.tunnel(host.connection())
    folder = Path(tunnel.docker.path).parent
    tunnel.plugin.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tunnel.plugin.process.pid, os.WSTOPPED)
    folder.rename(lab.folder("trash") / "folder")
    if is_replaced:
        folder.touch()
    tunnel.plugin.process.send_signal(signal.SIGCONT)
    tunnel.plugin.engine.wait_for("was deleted", "WARNING")
    if is_replaced:
        folder.unlink()
    warning = next(each for each in tunnel.plugin.engine.entries if "was deleted" in each.message)
    hint.is_in(warning.message)
    tunnel.reopen()
    assert tunnel.docker.daemon_id()
    assert tunnel.plugin.engine.messages("WARNING") == ""


def test_a_variable_that_bypasses_the_tunnel(lab, host):
    tunnel = lab.tunnel(host.connection())
    Hint("unset {} for this command").is_raised_by(tunnel.reopen, {"DOCKER_CONTEXT": "other"})
    tunnel.reopen()
    assert tunnel.docker.daemon_id()


def test_damaged_certificates_in_state(lab, host):
    tunnel = lab.tunnel(host.connection(), docker={"listen": "tcp"})
    stored = tunnel.target.outputs["tunnel"]["certificates"].value
    stored.update(dict.fromkeys(stored, "damaged"))
    Hint("to make new ones").is_raised_by(tunnel.reopen)
    tunnel.update(localPort=unused_port())
    assert "BEGIN CERTIFICATE" in tunnel.target.outputs["caMaterial"].value


def test_state_that_was_edited(lab, host):
    tunnel = lab.tunnel(host.connection())
    address = tunnel.target.outputs["tunnel"].pop("address")
    Hint("restore it with `pulumi stack import`").is_raised_by(tunnel.reopen)
    tunnel.target.outputs["tunnel"]["address"] = address
    tunnel.reopen()
    assert tunnel.docker.daemon_id()
