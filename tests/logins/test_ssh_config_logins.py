"""Logins whose name, port, user and key come from ssh_config."""

import subprocess

import pytest
from lab import PluginError
from lab.tools import tool

# Each file makes `web` mean deploy on the machine. A HostName of 127.0.0.1 is a decoy.
REST = "Port {port}\nUser deploy\nIdentityFile {ssh}/deploy"
FILES = {
    "plain": "Host web\nHostName {host}\n" + REST,
    "include": "Include {ssh}/conf.d/*.conf\nHost *\nHostName 127.0.0.1\nUser nobody",
    "wildcards": "Host * !web\nUser nobody\nHost db w?b\nHostName {host}\nHost w*\n" + REST,
    "equals-quotes-case": 'hOsT=web\n\tHOSTNAME = "{host}"\nport={port}\nuser "deploy"\n'
    'identityfile "{ssh}/with space"',
    "crlf": ("Host web\nHostName {host}\n" + REST + "\n").replace("\n", "\r\n"),
    "tokens": "Host web\nHostName {host}\nPort {port}\nUser deploy\nIdentityFile {ssh}/%r@%h",
    "match": "Host web\nHostName {host}\nMatch host {host} originalhost web\n" + REST,
    "unknown-options": "IgnoreUnknown UseKeychain\nUseKeychain yes\nHost web\nHostName {host}\n"
    "ForwardX11 no\nSendEnv LANG\n" + REST,
}


@pytest.fixture(scope="module")
def deploy_key(lab, machine):
    key = lab.new_key()
    machine.accounts.add("deploy", keys=[key])
    return key


def web(machine):
    return ["Host web", f"HostName {machine.address}", f"Port {machine.port}", "User root"]


@pytest.mark.parametrize("case", FILES)
def test_an_alias_leads_where_ssh_says(client, machine, deploy_key, case):
    values = {"host": machine.address, "port": machine.port, "ssh": client.home / ".ssh"}
    for name in ("deploy", "with space", f"deploy@{machine.address}"):
        client.write(name, deploy_key.private)
    client.write("conf.d/web.conf", FILES["plain"].format(**values))
    client.configure(FILES[case].format(**values))
    command = [tool("ssh"), "-G", "-F", client.home / ".ssh/config", "web"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    result = client.attempt({"host": "web"})
    assert result["stdout"].strip() == "deploy"
    resolved = {f"hostname {result['host']}", f"port {result['port']}", f"user {result['user']}"}
    assert resolved <= set(said)


def test_explicit_fields_win(client, machine, deploy_key):
    client.configure("Port 1", "User deploy", f"IdentityFile {deploy_key.path}")
    assert client.whoami(machine) == "root"


def test_the_user_is_root_unless_someone_says_otherwise(client, machine):
    assert client.whoami(machine, user=None) == "root"


def test_ssh_config_path_names_another_file_or_none(builtin, machine, deploy_key):
    builtin.configure("User nobody")
    builtin.write("other", "User deploy", f"IdentityFile {deploy_key.path}")
    assert builtin.whoami(machine, user=None, sshConfigPath="none") == "root"
    from_other = {"user": None, "privateKey": None, "sshConfigPath": "~/.ssh/other"}
    assert builtin.whoami(machine, **from_other) == "deploy"


def test_identity_agent_wins_over_the_environment(client, machine, start_agent):
    full, empty = start_agent(machine.key), start_agent()
    client.environment["SSH_AUTH_SOCK"] = empty.socket
    client.configure(f"IdentityAgent {full.socket}")
    assert client.whoami(machine, privateKey=None) == "root"

    client.environment["SSH_AUTH_SOCK"] = full.socket
    client.configure("IdentityAgent none")
    assert "(login)" in client.error(machine, privateKey=None)


def test_identities_only_picks_one_key_of_the_agent(lab, client, machine, start_agent):
    stranger = lab.new_key()
    client.environment["SSH_AUTH_SOCK"] = start_agent(stranger, machine.key).socket
    client.configure("IdentitiesOnly yes", f"IdentityFile {stranger.path}")
    assert "(login)" in client.error(machine, privateKey=None)

    # Password managers keep the private key and leave only the public one on disk.
    public = client.write("vault.pub", machine.key.public)
    client.configure("IdentitiesOnly yes", f"IdentityFile {public}")
    assert client.whoami(machine, privateKey=None) == "root"


def test_proxy_jump_uses_the_bastions_own_settings(lab, client, machine, deploy_key):
    bastion = lab.machine()
    bastion.accounts.add("hopper", keys=[deploy_key])
    client.configure(
        *web(machine),
        f"IdentityFile {machine.key.path}",
        "ProxyJump gate",
        "Host gate",
        f"HostName {bastion.address}",
        f"Port {bastion.port}",
        "User hopper",
        f"IdentityFile {deploy_key.path}",
    )
    assert client.attempt({"host": "web"})["hostKey"] == machine.host_key.public
    assert "Accepted publickey for hopper" in bastion.sshd.log()


def test_match_exec_is_left_to_the_openssh_client(builtin, openssh, machine, deploy_key):
    lines = ['Match exec "false"', "User nobody", 'Match exec "true"', "User deploy"]
    lines += [f"IdentityFile {deploy_key.path}"]
    connection = machine.connection(user=None, privateKey=None)
    openssh.configure(*lines)
    result = openssh.attempt(connection)
    assert (result["user"], result["stdout"].strip()) == ("deploy", "deploy")

    builtin.configure(*lines)
    with pytest.raises(PluginError, match=r'(?s)Match exec.*client: "openssh"'):
        builtin.attempt(connection)


def test_settings_for_interactive_use_do_not_get_in_the_way(client, machine):
    client.configure(
        "RequestTTY force",
        "RemoteCommand tmux attach",
        "LogLevel QUIET",
        "ControlMaster auto",
        f"ControlPath {client.home}/master",
        "ControlPersist 60",
        f"LocalForward {machine.address}:{machine.port} 127.0.0.1:1",
        "ExitOnForwardFailure yes",
    )
    assert client.attempt(machine.connection())["stdout"].rstrip("\n") == "root"
    assert not (client.home / "master").exists()
