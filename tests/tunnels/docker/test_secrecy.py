"""Keys stay secret though the program did not mark them, and the Docker socket stays private."""

import subprocess
import sys
from pathlib import Path

import pytest
from lab import PluginError, Secret

CONNECT_AS_USER = """
import os, socket, sys
user = int(sys.argv[1])
os.setgroups([]); os.setgid(user); os.setuid(user)
socket.socket(socket.AF_UNIX).connect(sys.argv[2])
"""


@pytest.mark.cli
def test_state_and_debug_logs_hold_no_key(lab, stack, cloud):
    stack.settings["ready"] = {"until": {"command": "echo token-$((6 * 7))"}}
    debug = ["--debug", "--diff", "--logtostderr", "--logflow", "-v=9"]
    up = stack.run("up", *debug)
    assert set(cloud.vm().docker.containers()) == {"web"}
    refresh = stack.run("refresh", "--skip-preview", *debug)
    export = stack.run("stack", "export").output

    for text in (up.output, str(up.events("resourcePreEvent")), refresh.output, export):
        assert [line[:200] for line in text.splitlines() if lab.key.appears_in(line)] == []
    assert "token-42" not in export

    revealed = stack.run("stack", "export", "--show-secrets").output
    assert lab.key.appears_in(revealed), "the search finds a key where there is one"
    assert "token-42" in revealed


@pytest.mark.parametrize("kind", ["SshReady", "TunnelTarget"])
def test_check_marks_the_key_secret(lab, plugin, kind):
    connection = {"host": "127.0.0.1", "port": lab.port, "privateKey": lab.key.private}
    checked = plugin.check(kind, {"connection": connection})
    assert checked["connection"] == connection | {"privateKey": Secret(lab.key.private)}


def test_a_rejected_key_is_shown_by_fingerprint_only(lab, machine, plugin):
    stranger = lab.new_key()
    with pytest.raises(PluginError) as error:
        plugin.wait_for_ssh(machine.connection(privateKey=stranger.private), timeoutSeconds=0)
    assert stranger.fingerprint in str(error.value)
    assert not stranger.appears_in(str(error.value) + plugin.engine.messages() + plugin.stderr())


def test_another_user_cannot_open_the_docker_socket(lab):
    tunnel = lab.tunnel(lab.machine(docker=True).connection())
    address = Path(tunnel.docker.path)

    def connect_as(user):
        command = [sys.executable, "-c", CONNECT_AS_USER, str(user), address]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert connect_as(0).returncode == 0
    assert "PermissionError" in connect_as(65534).stderr
    assert address.parent.stat().st_mode & 0o777 == 0o700
