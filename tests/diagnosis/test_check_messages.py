"""The whole message for each failure after the login."""

import pytest
from lab import CloudInit, PluginError

DENIED = "dial unix /var/run/docker.sock: connect: permission denied"
ABSENT = "dial unix /var/run/docker.sock: connect: no such file or directory"
# Scripted, since the words of the real client change with its version.
DOCKERS = {
    "not-installed": "echo 'sh: docker: not found' >&2; exit 127",
    "denied": f"echo '{DENIED}' >&2; exit 1",
    "stopped": f"echo '{ABSENT}' >&2; exit 1",
    "sudo": "echo 'sudo: a password is required' >&2; exit 1",
    "noisy-login": 'echo \'Please login as the user "ubuntu" rather than the user "root".\'',
    "error": r"read -r _; printf 'HTTP/1.0 500 Error\r\n\r\nThe disk is full.'",
}


def test_command_fails(workstation, target, pinned):
    until = {"command": "echo The database is starting. >&2; exit 3"}
    pinned(workstation.failure(target.connection(), until=until))


def test_command_is_killed(workstation, target, pinned):
    pinned(workstation.failure(target.connection(), until={"command": "kill -9 $$"}))


def test_command_never_ends(builtin, target, pinned):
    pinned(builtin.failure(target.connection(), until={"command": "sleep 30"}, timeoutSeconds=4))


def test_connection_is_lost(workstation, target, pinned, hang_up):
    pinned(workstation.failure(target.connection(), until={"command": hang_up}))


def test_server_runs_no_commands(lab, workstation, pinned):
    machine = lab.machine(sshd_config=["MaxSessions 0"])
    pinned(workstation.failure(machine.connection(), until={"command": "true"}))


@pytest.mark.parametrize("state", ["running", "error", "not-started", "not-installed"])
def test_cloud_init(builtin, machine, pinned, state):
    cloud_init = CloudInit(machine)
    if state == "error":
        cloud_init.finish("error", exit_status=1)
    elif state == "not-started":
        machine.install("cloud-init", "echo 'status: not started'")
    elif state == "not-installed":
        machine.install("cloud-init", "echo 'sh: cloud-init: not found' >&2; exit 127")
    pinned(builtin.failure(machine.connection(), until={"cloudInit": True}))


@pytest.mark.parametrize("docker", DOCKERS)
def test_docker(lab, builtin, target, pinned, docker):
    target.install("docker", DOCKERS[docker])
    with pytest.raises(PluginError) as error:
        lab.tunnel(target.connection(), timeoutSeconds=0)
    pinned(str(error.value))
