"""The whole message for each failure of a tunnel's target or of its local port."""

import pytest
from lab import PluginError
from lab.listener import Listener, says

COMMANDS = {"not-found": "no-such-relay", "fails": "echo The disk is full. >&2; exit 3"}


def failure(lab, workstation, machine, **inputs):
    with pytest.raises(PluginError) as error:
        lab.tunnel(workstation.using(machine.connection()), timeoutSeconds=0, **inputs)
    return str(error.value)


def test_nothing_listens_on_the_port(lab, workstation, target, pinned):
    pinned(failure(lab, workstation, target, tcp={"host": target.address, "port": lab.port}))


def test_forwarding_is_forbidden(lab, workstation, pinned):
    machine = lab.machine(sshd_config=["AllowTcpForwarding no"])
    pinned(failure(lab, workstation, machine, tcp={"host": machine.address, "port": machine.port}))


def test_socket_is_missing(lab, workstation, target, pinned):
    pinned(failure(lab, workstation, target, socket={"path": "/run/lab/missing.sock"}))


@pytest.mark.parametrize("command", COMMANDS)
def test_stdio_command(lab, workstation, target, pinned, command):
    pinned(failure(lab, workstation, target, stdio={"command": COMMANDS[command]}))


def test_local_port_is_taken(lab, builtin, target, pinned):
    lab.callback(Listener("127.0.0.1", lab.port, says()).close)
    pinned(failure(lab, builtin, target, stdio={"command": "cat"}, localPort=lab.port))
