"""Following the hints about what happens after the login."""

import pytest
from lab.dropbear import Dropbear
from lab.hints import Hint

DOCKER = {"docker": True}


def test_a_command_that_fails(follow, machine):
    marker = machine.folder / "done"
    hint, until = Hint("if it only needs longer"), {"command": f"ls {marker}"}
    assert "No such file" in follow(hint, machine.connection(), until=until, fix=marker.touch)


def test_a_command_that_is_slow(follow, target):
    hint, until = Hint("use a check that ends by itself"), {"command": "sleep 6"}
    follow(hint, target.connection(), until=until, timeoutSeconds=5, then={"timeoutSeconds": 60})


def test_a_host_that_reboots(follow, machine):
    once = "test -e rebooted || { touch rebooted; kill -9 $PPID; }"
    follow(Hint("the host may be rebooting"), machine.connection(), until={"command": once})


def test_a_server_that_runs_no_commands(lab, follow):
    machine = lab.machine(sshd_config=["MaxSessions 0"])
    hint, until = Hint("that this account may run commands"), {"command": "true"}
    follow(
        hint,
        machine.connection(),
        until=until,
        fix=lambda: machine.sshd.reconfigure("MaxSessions 10"),
    )


def test_a_long_command_on_dropbear(lab, follow):
    machine, script = lab.machine(sshd=False), "true\n" * 2000
    Dropbear(machine).start()
    machine.install("long", script)
    hint, then = Hint("Dropbear hangs up"), {"until": {"command": "long"}}
    follow(hint, machine.connection(), until={"command": script}, then=then)


def test_docker_is_not_installed_or_not_on_the_path(lab, follow, machine):
    hint = Hint("install Docker. If it is there")
    follow(hint, machine.connection(), until=DOCKER, fix=machine.docker.start)
    (machine.folder / "bin/docker").unlink()
    assert "set `docker.command` to its full path" in hint.is_raised_by(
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
    Hint("to the `docker` group, or").is_raised_by(lab.tunnel, connection, timeoutSeconds=0)
    if way == "group":
        machine.accounts.join_docker_group("deploy")
    else:
        docker["command"] = "sudo -n docker"
    assert lab.tunnel(connection, docker=docker, timeoutSeconds=0).docker.daemon_id()


def test_a_start_up_file_that_prints(lab, follow):
    machine = lab.machine(docker=True)
    machine.accounts.set_shell("root", "/bin/bash")
    start_up = machine.accounts.home() / ".bashrc"
    start_up.write_text("echo Welcome!\n")
    hint, quiet = Hint("start-up files print nothing"), "[ ! -t 0 ] || echo Welcome!\n"
    follow(hint, machine.connection(), until=DOCKER, fix=lambda: start_up.write_text(quiet))


def test_a_daemon_that_answers_with_an_error(follow, machine):
    def repair():
        (machine.folder / "bin/docker").unlink()
        machine.docker.start()

    machine.install("docker", r"read -r _; printf 'HTTP/1.0 500 Error\r\n\r\nThe disk is full.'")
    follow(Hint("and the daemon's log on the host"), machine.connection(), until=DOCKER, fix=repair)
