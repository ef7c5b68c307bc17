"""Other users of this machine reach neither a forward nor the plugin itself."""

import os
import signal
import subprocess

import pytest
from lab.hints import Hint
from lab.tools import tool

NOBODY = 65534


def as_user(uid, port, script):
    """bash connects by itself, and every user can run it. It has the port at descriptor 3."""
    command = [tool("bash"), "-c", f"exec 3<>/dev/tcp/{port}; {script}"]
    return subprocess.run(command, user=uid, cwd="/", capture_output=True, timeout=60).stdout


def greeting(uid, port, host="127.0.0.1"):
    return as_user(uid, f"{host}/{port}", "head -c 8 <&3")


@pytest.mark.parametrize("kind", ["forward", "target"])
def test_a_forward_admits_them_only_when_it_is_told_to(open_tunnel, host, kind):
    sshd = {"host": host.address, "port": host.port}
    tunnel = open_tunnel(**{"forwards": {"a": sshd}} if kind == "forward" else {"tcp": sshd})
    port, logins = tunnel.ports.get("a", tunnel.local_address[1]), host.sshd.logins()
    assert greeting(NOBODY, port) == b"" and host.sshd.logins() == logins
    warning = tunnel.plugin.engine.wait_for(f"uid {NOBODY}", "WARNING")
    Hint("set `allowOtherUsers: true` on the tunnel").is_in(warning)
    # Java connects through an IPv6 socket.
    assert greeting(0, port) == greeting(0, port, "::ffff:127.0.0.1") == b"SSH-2.0-"

    logins = host.sshd.logins()
    tunnel.update(allowOtherUsers=True)
    assert host.sshd.logins() == logins and greeting(NOBODY, port) == b"SSH-2.0-"


def test_one_who_sends_and_closes_does_not_pass_for_root(open_tunnel, host):
    tunnel = open_tunnel(tcp={"host": host.address, "port": host.port})
    logins = host.sshd.logins()
    os.kill(tunnel.plugin.process.pid, signal.SIGSTOP)
    try:
        as_user(NOBODY, "{}/{}".format(*tunnel.local_address), "echo FLUSHALL >&3")
    finally:
        os.kill(tunnel.plugin.process.pid, signal.SIGCONT)
    tunnel.plugin.engine.wait_for("it has closed already", "WARNING")
    assert host.sshd.logins() == logins


def test_the_plugins_own_port(plugin):
    def answer(uid):
        """An HTTP/2 server speaks first, with its settings."""
        return as_user(uid, f"127.0.0.1/{plugin.port}", "head -c 9 <&3")

    assert (len(answer(NOBODY)), len(answer(0))) == (0, 9)
