"""Every entry point takes every way to log in, and reads files afresh at each dial."""

import pytest
from lab import Secret
from lab.authority import Authority
from lab.tunnel import Tunnel

PASSWORD = "correct horse"


@pytest.fixture(scope="module")
def authority(lab):
    return Authority(lab.new_key())


@pytest.fixture(scope="module")
def machine(lab, authority):
    machine = lab.machine(docker=True, sshd_config=[authority.sshd_line])
    machine.accounts.set_password("root", PASSWORD)
    return machine


def open_tunnel(lab, client, connection):
    def start_plugin(config=None, environment=None):
        return lab.plugin(config, client.environment | (environment or {}))

    return Tunnel(start_plugin, {"connection": connection, "reconnectSeconds": 10})


def assert_all_three_work(lab, client, machine, connection):
    with client.plugin() as plugin:
        waited = plugin.wait_for_ssh(connection, timeoutSeconds=0)
        ready = plugin.create("SshReady", {"connection": connection, "timeoutSeconds": 0})
    for outputs in (waited, ready.outputs):
        found = [outputs[name] for name in ("host", "port", "user", "hostKey")]
        assert found == [machine.address, machine.port, "root", machine.host_key.public]
    tunnel = open_tunnel(lab, client, connection)
    assert tunnel.docker.daemon_id() == machine.docker.daemon_id()
    tunnel.plugin.close()


def test_files_and_settings(lab, client, machine, authority):
    key = lab.new_key("ecdsa", "-a", "1", "-N", "open sesame")
    client.configure("Host web", f"HostName {machine.address}", f"Port {machine.port}")
    client.write("fleet", f"{machine.sshd.known_hosts_name} {machine.host_key.public}")
    connection = {
        "host": "web",
        "client": client.name,
        "sshConfigPath": str((client.home / ".ssh/config").rename(client.home / "config")),
        "privateKeyPath": str(key.path),
        "privateKeyPassword": "open sesame",
        "certificate": authority.sign_user(key).rename(client.home / "signed").read_text(),
        "knownHostsPath": "~/.ssh/fleet",
        "hostKeyChecking": "strict",
        "legacyAlgorithms": True,
    }
    assert_all_three_work(lab, client, machine, connection)


def test_an_agent(lab, client, machine, start_agent):
    agent = start_agent(machine.key)
    connection = client.connection(machine, privateKey=None, agentSocketPath=agent.socket)
    assert_all_three_work(lab, client, machine, connection)


def test_a_password(lab, builtin, machine):
    connection = machine.connection(privateKey=None, password=PASSWORD)
    assert_all_three_work(lab, builtin, machine, connection)


@pytest.mark.parametrize("kind", ["SshReady", "TunnelTarget"])
def test_an_unmarked_password_is_stored_as_a_secret(builtin, machine, kind):
    connection = machine.connection(privateKey=None, password=PASSWORD)
    with builtin.plugin() as plugin:
        resource = plugin.create(kind, {"connection": connection})
    assert resource.inputs["connection"]["password"] == Secret(PASSWORD)
    assert PASSWORD not in repr(resource).replace(repr(Secret(PASSWORD)), "")


def test_a_later_run_finds_its_key_under_its_own_home(lab, client, machine):
    path = client.write("deploy", machine.key.private).rename(client.home / "deploy")
    connection = client.connection(machine, privateKey=None, privateKeyPath="~/deploy")
    tunnel = open_tunnel(lab, client, connection)
    later_home = lab.folder("home")
    path.rename(later_home / "deploy")
    tunnel.reopen({"HOME": str(later_home)})
    assert tunnel.docker.daemon_id() == machine.docker.daemon_id()
    tunnel.plugin.close()


@pytest.mark.cli
def test_refresh_and_destroy_after_the_agent_moved_and_the_certificate_was_renewed(
    lab, builtin, openssh, machine, authority, start_agent
):
    certificate = builtin.home / "job-cert.pub"

    def run_as_a_new_job(*args):
        """Each CI job has a new key in a new agent, and a certificate for that key alone."""
        key = lab.new_key()
        agent = start_agent(key)
        authority.sign_user(key).replace(certificate)
        if args[0] == "up":
            given = {"agentSocketPath": agent.socket, "certificate": str(certificate)}
            stack.settings["connections"] = {
                client.name: client.connection(machine, privateKey=None, **given)
                for client in (builtin, openssh)
            }
        logins = machine.sshd.logins()
        stack.run(*args, "--skip-preview", environment={"SSH_AUTH_SOCK": agent.socket})
        assert machine.sshd.logins() >= logins + 2
        agent.stop()

    stack = lab.stack("tests/logins/volumes")
    run_as_a_new_job("up")
    assert machine.docker.volumes() == {"builtin", "openssh"}
    run_as_a_new_job("refresh")
    assert stack.names("docker:") == ["builtin", "openssh"]
    run_as_a_new_job("destroy")
    assert machine.docker.volumes() == set()
    assert stack.names("docker:") == []
