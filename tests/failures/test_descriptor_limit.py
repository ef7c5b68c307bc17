"""When file descriptors run out, the message names the limit and does not blame the host."""

import contextlib
import re

import pytest
from lab.streams import connect, read, read_to_end
from lab.usage import few_descriptors

RAN_OUT = "ran out of file descriptors"


def assert_it_names_the_limit(message, limit):
    assert RAN_OUT in message and "ulimit -n" in message
    assert re.search(rf"(?<![\w.]){limit}(?!\w|\.\d)", message), f"the limit is {limit}: {message}"
    assert "firewall" not in message and "pulumi state delete" not in message


@pytest.mark.parametrize("needs", ["a-socket", "a-key-file", "a-proxy-command"])
def test_a_wait_names_it_at_whichever_step_they_run_out(lab, workstation, target, needs):
    changes = {
        "a-socket": {"sshConfigPath": "none"},
        "a-key-file": {"privateKey": None, "privateKeyPath": str(target.key.path)},
        "a-proxy-command": {"proxyCommand": "socat - TCP:%h:%p"},
    }
    connection = workstation.using(target.connection(**changes[needs]))
    for spare in range(64):
        with contextlib.closing(lab.plugin()) as plugin, few_descriptors(plugin, spare) as limit:
            error = plugin.start_waits([connection], timeoutSeconds=0)[0].error()
        if error is None:
            break
        assert_it_names_the_limit(error, limit)
    assert spare > 0 and error is None


@pytest.fixture
def tunnel(lab, target):
    its_sshd = {"host": target.address, "port": target.port}
    return lab.tunnel(target.connection(), tcp=its_sshd, reconnectSeconds=5)


def is_greeted(stream):
    return read(stream, 8) == b"SSH-2.0-"


def test_a_tunnel_that_cannot_dial_names_it(tunnel):
    # The client takes the last one.
    with few_descriptors(tunnel.plugin, 1) as limit, connect(tunnel) as stream:
        with pytest.raises(ConnectionResetError):
            read_to_end(stream)
        tunnel.plugin.engine.wait_for("cannot connect", "ERROR")
    assert_it_names_the_limit(tunnel.plugin.engine.messages("ERROR"), limit)
    with connect(tunnel) as stream:
        assert is_greeted(stream)


def test_a_tunnel_that_cannot_accept_warns_and_serves_its_clients_later(tunnel):
    with contextlib.ExitStack() as stack:
        assert is_greeted(stack.enter_context(connect(tunnel)))
        with few_descriptors(tunnel.plugin) as limit:
            waiting = [stack.enter_context(connect(tunnel)) for _ in range(3)]
            tunnel.plugin.engine.wait_for(RAN_OUT, "WARNING")
        assert_it_names_the_limit(tunnel.plugin.engine.messages("WARNING"), limit)
        assert all(map(is_greeted, waiting))
