"""Faults after the login, in what `until` and a Docker tunnel check."""

import pytest
from lab import CloudInit
from lab.dropbear import Dropbear
from lab.hints import Hint

DOCKER = {"docker": True}
ONLY_LONGER = Hint("if it only needs longer")
INSTALL_DOCKER = Hint("install Docker. If it is there")
JOIN_THE_GROUP = Hint("to the `docker` group, or")
PRINT_NOTHING = Hint("no wrapper or forced command prints before it")
DENIED = "dial unix /var/run/docker.sock: connect: permission denied"
ABSENT = "dial unix /var/run/docker.sock: connect: no such file or directory"
WORKING_DOCKER = r"read -r _; printf 'HTTP/1.0 200 OK\r\nApi-Version: 1.44\r\n\r\nOK'"
# The hint, and what `docker` does. It is scripted, since the real one's words vary.
DOCKERS = {
    "not-installed": (INSTALL_DOCKER, "echo 'sh: docker: not found' >&2; exit 127"),
    "denied": (JOIN_THE_GROUP, f"echo '{DENIED}' >&2; exit 1"),
    "stopped": (Hint("start the daemon: check"), f"echo '{ABSENT}' >&2; exit 1"),
    "sudo": (Hint("a NOPASSWD rule for Docker"), "echo 'sudo: a password is required' >&2; exit 1"),
    "noisy-wrapper": (
        PRINT_NOTHING,
        'echo \'Please login as the user "ubuntu" rather than the user "root".\'',
    ),
    "error": (
        Hint("and the daemon's log on the host"),
        r"read -r _; printf 'HTTP/1.0 500 Error\r\n\r\nThe disk is full.'",
    ),
}


@pytest.mark.usefixtures("workstation")
@pytest.mark.parametrize(
    "end", ["echo The database is starting. >&2; exit 3", "kill -9 $$"], ids=["fails", "is-killed"]
)
def test_a_command_that_fails(lab, follow, target, end):
    marker = lab.folder("marks") / "done"
    until = {"command": f"test -e {marker} || {{ {end}; }}"}
    follow(ONLY_LONGER, target.connection(), until=until, fix=marker.touch)


def test_a_command_that_is_slow(follow, target):
    hint, until = Hint("use a check that ends by itself"), {"command": "sleep 6"}
    follow(hint, target.connection(), until=until, timeoutSeconds=4, then={"timeoutSeconds": 60})


@pytest.mark.usefixtures("workstation")
def test_a_host_that_reboots(follow, machine, hang_up):
    once = f"test -e rebooted || {{ touch rebooted; {hang_up}; }}"
    follow(Hint("the host may be rebooting"), machine.connection(), until={"command": once})


@pytest.mark.usefixtures("workstation")
def test_a_server_that_runs_no_commands(lab, follow):
    machine = lab.machine(sshd_config=["MaxSessions 0"])
    hint, until = Hint("that this account may run commands"), {"command": "true"}
    follow(
        hint,
        machine.connection(),
        until=until,
        fix=lambda: machine.sshd.reconfigure("MaxSessions 10"),
    )


@pytest.mark.parametrize("state", ["running", "error"])
def test_cloud_init_that_has_not_succeeded(follow, machine, state):
    cloud_init = CloudInit(machine)
    cloud_init.run()
    hint = Hint("set `until.cloudInit` to false to go on without it")
    if state == "error":
        cloud_init.finish("('apt-configure', the mirror is down)")
        hint = Hint("read /var/log/cloud-init-output.log")
    follow(hint, machine.connection(), until={"cloudInit": True}, fix=cloud_init.finish)


@pytest.mark.parametrize("fault", ["not-started", "not-installed"])
def test_cloud_init_that_does_not_run(follow, machine, fault):
    hint = Hint("or wait for something else with `until.command`")
    if fault == "not-started":
        CloudInit(machine)
        hint = Hint("if this image does not run cloud-init")
    follow(hint, machine.connection(), until={"cloudInit": True}, then={"until": {}})


@pytest.mark.usefixtures("builtin")
@pytest.mark.parametrize("fault", DOCKERS)
def test_docker(lab, machine, pinned, fault):
    hint, script = DOCKERS[fault]
    machine.install("docker", script)
    pinned(hint.is_raised_by(lab.tunnel, machine.connection(), timeoutSeconds=0))
    machine.install("docker", WORKING_DOCKER)
    assert (
        lab.tunnel(machine.connection(), timeoutSeconds=0).docker.request("GET", "/_ping")[0] == 200
    )


@pytest.mark.usefixtures("builtin")
def test_a_tunnel_that_cannot_connect(lab, machine, pinned):
    machine.install("docker", WORKING_DOCKER)
    tunnel = lab.tunnel(machine.connection(), reconnectSeconds=1, docker={"command": "docker"})
    machine.sshd.stop()
    assert tunnel.docker.request("GET", "/_ping")[0] == 502
    tunnel.plugin.engine.wait_for("cannot connect", "ERROR")
    pinned(tunnel.plugin.engine.messages("ERROR"))


def test_a_long_command_on_dropbear(lab, follow):
    machine, script = lab.machine(sshd=False), "true\n" * 2000
    Dropbear(machine).start()
    machine.install("long", script)
    hint, then = Hint("Dropbear hangs up"), {"until": {"command": "long"}}
    follow(hint, machine.connection(), until={"command": script}, then=then, pin=False)


def test_docker_is_not_installed_or_not_on_the_path(lab, follow, machine):
    follow(INSTALL_DOCKER, machine.connection(), until=DOCKER, fix=machine.docker.start, pin=False)
    (machine.folder / "bin/docker").unlink()
    assert "set `docker.command` to its full path" in INSTALL_DOCKER.is_raised_by(
        lab.tunnel, machine.connection(), timeoutSeconds=0
    )
    assert lab.tunnel(
        machine.connection(), docker={"command": "/run/lab/docker"}
    ).docker.daemon_id()


@pytest.mark.parametrize("way", ["group", "sudo"])
def test_a_user_who_may_not_use_docker(lab, way):
    machine, docker = lab.machine(docker=True), {}
    machine.accounts.add("deploy", keys=[lab.key])
    machine.allow_sudo("deploy ALL=NOPASSWD: ALL")
    connection = machine.connection(user="deploy")
    JOIN_THE_GROUP.is_raised_by(lab.tunnel, connection, timeoutSeconds=0)
    if way == "group":
        machine.accounts.join_docker_group("deploy")
    else:
        docker["command"] = "sudo -n docker"
    assert lab.tunnel(connection, docker=docker, timeoutSeconds=0).docker.daemon_id()
