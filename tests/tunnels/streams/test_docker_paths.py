"""The two ways to a Docker daemon: its socket, and `docker system dial-stdio`."""

import pytest
from lab import PluginError, wait_until
from lab.dropbear import Dropbear
from lab.streams import commands_running
from lab.tools import tool

both_clients = pytest.mark.parametrize("client", ["builtin", "openssh"])
DIRECT = "forwarding Docker's socket directly"
REAL_DOCKER = "/run/lab/docker"


class Calls:
    """Replaces the machine's `docker` with one that counts, then runs `prelude`."""

    def __init__(self, machine, prelude=""):
        self.file = machine.folder / "docker-calls"
        self.file.write_text("")
        machine.install("docker", f'echo "$*" >>{self.file}\n{prelude}\nexec {REAL_DOCKER} "$@"')

    def count(self, text="dial-stdio"):
        return self.file.read_text().count(text)

    def made_by_three_requests(self, tunnel, daemon):
        before, identity = self.count(), daemon.daemon_id()
        assert [tunnel.docker.daemon_id() for _ in range(3)] == [identity] * 3
        return self.count() - before


@pytest.fixture(scope="module")
def other_daemon(shared_lab):
    """A second daemon and its socket, which every machine can see."""
    machine = shared_lab.machine(sshd=False, docker=True)
    path = machine.folder / "other.sock"
    ends = [f"UNIX-LISTEN:{path},fork", "UNIX-CONNECT:/run/docker.sock"]
    machine.sandbox.start(tool("socat"), *ends, log=machine.folder / "socat.log")
    wait_until(path.exists, "the second socket")
    return machine.docker, path


@both_clients
def test_the_socket_is_forwarded_once_it_is_proven_the_same(open_tunnel, host, docker):
    calls = Calls(host)
    tunnel = open_tunnel()
    assert tunnel.docker.daemon_id() == docker.daemon_id()
    tunnel.plugin.engine.wait_for(DIRECT, "DEBUG")
    assert calls.made_by_three_requests(tunnel, docker) == 0
    wait_until(lambda: not commands_running(host, REAL_DOCKER), "every dial-stdio to end")


def test_docker_host_on_the_machine_chooses_the_socket(open_tunnel, host, docker, other_daemon):
    other, path = other_daemon
    calls = Calls(host, f"export DOCKER_HOST=unix://{path}")
    tunnel = open_tunnel()
    assert tunnel.docker.daemon_id() == other.daemon_id() != docker.daemon_id()
    tunnel.plugin.engine.wait_for(DIRECT, "DEBUG")
    assert calls.made_by_three_requests(tunnel, other) == 0


def test_no_socket_is_forwarded_when_docker_talks_to_another_daemon(
    open_tunnel, host, docker, other_daemon
):
    other, path = other_daemon
    calls = Calls(host, f'[ "$1" != system ] || export DOCKER_HOST=unix://{path}')
    tunnel = open_tunnel()
    assert tunnel.docker.daemon_id() == other.daemon_id() != docker.daemon_id()
    wait_until(lambda: calls.count("context inspect"), "the search for a socket")
    wait_until(lambda: not commands_running(host, REAL_DOCKER), "the search to end")
    assert calls.made_by_three_requests(tunnel, other) == 3
    assert DIRECT not in tunnel.plugin.engine.messages()


def test_docker_command_always_means_dial_stdio(open_tunnel, host, reconfigure, docker):
    reconfigure("LogLevel DEBUG1")
    calls, start = Calls(host), len(host.sshd.log())
    tunnel = open_tunnel(docker={"command": "docker --log-level 'error'"})
    assert tunnel.docker.daemon_id() == docker.daemon_id()
    assert calls.made_by_three_requests(tunnel, docker) == 3
    assert calls.count("--log-level error system dial-stdio") == calls.count("\n")
    assert "direct-streamlocal" not in host.sshd.log()[start:]


@both_clients
def test_socket_path_needs_no_docker_command(open_tunnel, host, docker, other_daemon):
    other, path = other_daemon
    (host.folder / "bin/docker").unlink()
    tunnel = open_tunnel(docker={"socketPath": str(path)})
    assert tunnel.docker.daemon_id() == other.daemon_id() != docker.daemon_id()


@both_clients
def test_socket_path_works_where_forwarding_is_forbidden(
    open_tunnel, host, reconfigure, docker, other_daemon
):
    other, path = other_daemon
    reconfigure("DisableForwarding yes")
    calls = Calls(host)
    tunnel = open_tunnel(docker={"socketPath": f"unix://{path}"})
    assert tunnel.docker.daemon_id() == other.daemon_id() != docker.daemon_id()
    assert calls.made_by_three_requests(tunnel, other) == 3


@both_clients
@pytest.mark.parametrize("rule", ["AllowTcpForwarding no", "restrict"])
def test_docker_works_where_forwarding_is_forbidden(open_tunnel, host, reconfigure, docker, rule):
    if rule == "restrict":
        host.accounts.authorize(f"restrict {host.key.public}")
    else:
        reconfigure(rule)
    calls = Calls(host)
    tunnel = open_tunnel()
    assert tunnel.docker.daemon_id() == docker.daemon_id()
    wait_until(lambda: calls.count("context inspect"), "the search for a socket")
    assert calls.made_by_three_requests(tunnel, docker) == 3
    assert not tunnel.plugin.engine.messages("WARNING")


def test_docker_works_through_dropbear(lab):
    machine = lab.machine(sshd=False, docker=True)
    Dropbear(machine).start()
    calls = Calls(machine)
    tunnel = lab.tunnel(machine.connection(), timeoutSeconds=0)
    assert tunnel.docker.daemon_id() == machine.docker.daemon_id()
    wait_until(lambda: calls.count("context inspect"), "the search for a socket")
    for _ in range(5):
        assert calls.made_by_three_requests(tunnel, machine.docker) >= 3
    assert not tunnel.plugin.engine.messages("WARNING")


@both_clients
@pytest.mark.usefixtures("docker")
def test_docker_is_not_on_the_path(open_tunnel, host):
    (host.folder / "bin/docker").unlink()
    with pytest.raises(PluginError, match=r"(?s)docker: not found.*status 127.*hint.*PATH"):
        open_tunnel()


@both_clients
@pytest.mark.usefixtures("docker")
def test_permission_is_denied_on_the_socket(open_tunnel, host, client):
    user = f"deploy-{client}"
    host.accounts.add(user, keys=[host.key])
    expected = rf"(?s)permission denied.*status 1\b.*hint: add {user} to the `docker` group"
    with pytest.raises(PluginError, match=expected):
        open_tunnel(host.connection(user=user))
