"""Daemons in other places, sudo in front of them, and sshd's idle timeout."""

import http
import os
import socket

import pytest
from lab import wait_until
from lab.hints import Hint
from lab.streams import connect

SUDO = {"command": "sudo -n /run/lab/docker"}
START_DOCKER = Hint("start the daemon: check")
USE_OTHER_SOCKET = Hint("to use the daemon that answers")


@pytest.fixture
def deploy(lab, workstation, machine):
    machine.accounts.add("deploy", keys=[lab.key])
    return workstation.using(machine.connection(user="deploy"))


@pytest.fixture
def tunnel(lab, deploy):
    return lambda **docker: lab.tunnel(deploy, docker=docker, timeoutSeconds=0)


def make_rootless(machine):
    """Moves the daemon's socket to where rootless Docker has it, and gives it to the user."""
    user = machine.accounts.id("deploy")
    path = f"/run/user/{user}/docker.sock"
    machine.sandbox.path(path).parent.mkdir(parents=True)
    machine.sandbox.path("/run/docker.sock").rename(machine.sandbox.path(path))
    os.chown(machine.sandbox.path(path), user, user)
    return path


def test_rootless_docker_is_found_and_its_socket_named(workstation, machine, deploy, tunnel):
    machine.docker.start()
    path = make_rootless(machine)
    message = USE_OTHER_SOCKET.is_raised_by(tunnel)
    assert Hint("set `{}` to {}").is_in(message).endswith(f'set `docker.socketPath` to "{path}"')
    assert tunnel(socketPath=path).docker.daemon_id()

    message = workstation.failure(deploy, until={"docker": True})
    command = Hint("replace `until.docker` by").is_in(message).rpartition(" of ")[2].strip('"')
    assert workstation.attempt(deploy, until={"command": command})["ready"]


def test_rootless_docker_that_is_stopped(machine, tunnel):
    machine.docker.install_client()
    path = f"/run/user/{machine.accounts.id('deploy')}/docker.sock"
    Hint("systemctl --user start docker").is_raised_by(tunnel, socketPath=path)
    machine.docker.start()
    assert tunnel(socketPath=make_rootless(machine)).docker.daemon_id()


def test_a_socket_in_the_url_names_its_field(builtin, target):
    url = f"ssh://root@{target.address}:{target.port}/run/user/1000/docker.sock"
    for host in (url, url.replace(f":{target.port}", "")):
        assert "`docker.socketPath`" in builtin.failure(target.connection(host=host))


def test_podman_is_named_and_then_its_socket(lab, builtin, machine):
    def tunnel(**docker):
        return lab.tunnel(machine.connection(), docker=docker, timeoutSeconds=0)

    machine.add_packages("podman")
    storage = ['driver = "vfs"', 'graphroot = "/run/lab/podman"', 'runroot = "/run/lab/podman-run"']
    machine.write("/etc/containers/storage.conf", "[storage]", *storage)
    engine = ['cgroup_manager = "cgroupfs"', 'events_logger = "none"', 'lock_type = "file"']
    machine.write("/etc/containers/containers.conf", "[engine]", *engine)
    machine.sandbox.run("mount", "-t", "tmpfs", "tmpfs", "/var/lib")

    message = Hint("this host has Podman in Docker's place").is_raised_by(tunnel)
    assert message.endswith('set `docker.command` to "podman"')
    for docker in ({"command": "podman"}, {"socketPath": "/run/podman/podman.sock"}):
        Hint("systemctl enable --now podman.socket").is_raised_by(tunnel, **docker)
    # What that unit runs.
    machine.sandbox.start(
        "podman", "system", "service", "--time=0", log=machine.folder / "podman.log"
    )
    wait_until(machine.sandbox.path("/run/podman/podman.sock").exists, "Podman to listen")
    podman = tunnel(command="podman")
    assert podman.docker.request("GET", "/_ping") == (200, b"OK")

    # Podman makes up a new ID for each reply, and must not be taken for another daemon.
    recorded = podman.target.outputs["tunnel"]["daemon"]
    podman.update(triggers=[2])
    assert podman.target.outputs["tunnel"]["daemon"] == recorded


def test_a_host_without_sudo(machine, tunnel):
    machine.docker.start()
    Hint("take sudo out of `docker.command`").is_raised_by(tunnel, **SUDO)
    machine.accounts.join_docker_group("deploy")
    assert tunnel().docker.daemon_id()


def test_sudos_warning_is_not_taken_for_a_refusal(machine, tunnel):
    machine.allow_sudo("deploy ALL=NOPASSWD: ALL")
    assert "unable to resolve host" in START_DOCKER.is_raised_by(tunnel, **SUDO)
    machine.docker.start()
    assert tunnel(**SUDO).docker.daemon_id()


@pytest.mark.parametrize(
    "rules", [[], ["deploy ALL=ALL"], ["Defaults requiretty", "deploy ALL=NOPASSWD: ALL"]]
)
def test_sudos_refusal_is(machine, tunnel, rules):
    machine.allow_sudo(*rules)
    Hint("a NOPASSWD rule for Docker").is_raised_by(tunnel, **SUDO)
    machine.allow_sudo("deploy ALL=NOPASSWD: /run/lab/docker")
    START_DOCKER.is_raised_by(tunnel, **SUDO)


@pytest.fixture
def impatient(lab):
    return lab.machine(docker=True, sshd_config=["ChannelTimeout session:*=2s"])


def test_an_idle_stream_that_sshd_closes_is_no_news(lab, workstation, impatient):
    connection = workstation.using(impatient.connection())
    docker = lab.tunnel(connection, docker={"command": "docker"})
    plain = lab.tunnel(connection, stdio={"command": "echo hello; cat"})
    with socket.socket(socket.AF_UNIX) as client, connect(plain) as stream:
        client.connect(docker.docker.path)
        client.sendall(b"GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n")
        assert client.makefile("rb").read().endswith(b"OK")
        with pytest.raises(ConnectionResetError):
            stream.makefile("rb").read()
    assert docker.docker.daemon_id()
    for tunnel in (docker, plain):
        tunnel.plugin.close()
        assert tunnel.plugin.engine.messages("WARNING") == ""


def test_a_request_that_sshd_cuts_off_names_the_timeout(lab, workstation, impatient):
    impatient.install(
        "slow",
        '{ read -r a; case $a in POST*) sleep 5 ;; esac; echo "$a"; cat; } | docker "$@"',
    )
    tunnel = lab.tunnel(workstation.using(impatient.connection()), docker={"command": "slow"})
    assert tunnel.docker.request("POST", "/volumes/prune")[0] == http.HTTPStatus.BAD_GATEWAY
    tunnel.plugin.engine.wait_for("closed the stream before Docker had answered", "WARNING")
    Hint("raise it above the longest request").is_in(tunnel.plugin.engine.messages("WARNING"))
    impatient.sshd.reconfigure("ChannelTimeout session:*=5m")
    assert tunnel.docker.request("POST", "/volumes/prune")[0] == http.HTTPStatus.OK


def test_so_does_a_relay_whose_client_is_waiting(lab, workstation, impatient):
    stdio = {"command": "read -r line; sleep 5; echo $line"}
    tunnel = lab.tunnel(workstation.using(impatient.connection()), stdio=stdio)

    def ask():
        with connect(tunnel) as stream:
            stream.sendall(b"hello\n")
            return stream.recv(100)

    with pytest.raises(ConnectionResetError):
        ask()
    tunnel.plugin.engine.wait_for("ChannelTimeout", "WARNING")
    Hint("something on the host killed the command").is_in(tunnel.plugin.engine.messages("WARNING"))
    impatient.sshd.reconfigure()
    assert ask() == b"hello\n"
