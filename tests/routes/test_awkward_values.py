"""Spaces, quotes, `$()` and a leading `-` stay text, or are refused by the field's name."""

import re
import shlex
import shutil

import pytest
from lab import PluginError


@pytest.fixture
def mark(lab):
    """A file that appears if a shell has run a value as code."""
    mark = lab.folder("marks") / "ran"
    yield mark
    assert not mark.exists()


def awkward(mark):
    return [
        "two words",
        "it's",
        'say "x"',
        f"$(touch {mark})",
        f"`touch {mark}`",
        f"a;touch {mark}",
        f"';touch {mark};'",
        f"-oProxyCommand=touch {mark}",
        "-v",
    ]


def test_hosts_are_refused_on_every_hop(workstation, plugin, target, mark):
    for value in awkward(mark):
        bad = target.connection(host=value)
        for connection, field in (
            (bad | {"proxyCommand": "socat - TCP:%h:%p"}, r"connection\.host"),
            (target.connection(proxy=bad), r"connection\.proxy\.host"),
            (target.connection(jumpHosts=[bad]), r"connection\.jumpHosts\[0\]\.host"),
        ):
            with pytest.raises(PluginError, match=field):
                plugin.wait_for_ssh(workstation.using(connection), timeoutSeconds=0)


@pytest.mark.parametrize("token", ["%r", "'%r'", '"%r"'])
def test_a_user_in_a_proxy_command(lab, workstation, target, mark, token):
    seen = lab.folder("marks") / "seen"
    script = seen.with_name("record")
    script.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >{seen}\n')
    script.chmod(0o755)
    for value in awkward(mark):
        connection = target.connection(user=value, proxyCommand=f"{script} {token}")
        message = workstation.failure(connection)
        if seen.exists():
            assert seen.read_text() == f"{value}\n"
            seen.unlink()
        else:
            assert re.search("%r|username", message)


def test_a_host_name_from_ssh_config_in_a_proxy_command(workstation, target, mark):
    workstation.ssh_config.write_text(f'HostName "$(touch {mark})"\nProxyCommand true %h\n')
    assert "HostName" in workstation.failure(target.connection())


def test_a_user_reaches_the_server_as_it_is(workstation, target, mark):
    # Recent versions of ssh refuse a quote themselves.
    quoted = ["o'brien"] if workstation.client == "builtin" else []
    for user in ("Ada Lovelace", "me@corp.example", *quoted):
        if not target.accounts.home(user).exists():
            target.accounts.add(user, keys=[target.key])
        result = workstation.attempt(target.connection(user=user), until={"command": "id -un"})
        assert result["stdout"] == f"{user}\n"
    for user in (f"$(touch {mark})", f"-oProxyCommand=touch {mark}"):
        message = workstation.failure(target.connection(user=user))
        # sshd cuts a name at its first slash.
        arrived = f"Invalid user {user.partition('/')[0]} from" in target.sshd.log()
        assert arrived or "username" in message


@pytest.mark.parametrize("name", ["my keys", 'it\'s "x" $(touch ran) `touch ran`', "-F", "100%h"])
def test_paths(workstation, plugin, bastion, target, name):
    # Relative to the plugin's working folder, so that a path can start with `-`.
    folder = plugin.home.parent / name
    folder.mkdir()
    (folder / "config").write_text(f"Port {target.port}\n")

    def hop(machine, file):
        shutil.copy(machine.key.path, folder / file)
        line = f"[{machine.address}]:{machine.port} {machine.host_key.public}\n"
        (folder / f"{file}.hosts").write_text(line)
        paths = {"privateKeyPath": f"{name}/{file}", "knownHostsPath": f"{name}/{file}.hosts"}
        return {"host": machine.address, "hostKeyChecking": "strict"} | paths

    connection = hop(target, "a") | {"proxy": hop(bastion, "b"), "sshConfigPath": f"{name}/config"}
    assert plugin.wait_for_ssh(workstation.using(connection), timeoutSeconds=0)["ready"]
    assert not (folder.parent / "ran").exists()


def test_the_words_of_docker_command(lab, workstation, docker_host, mark):
    seen = lab.folder("marks") / "seen"
    docker_host.install("my docker", f'printf "%s\\n" "$@" >{seen}; exec docker system dial-stdio')
    words = awkward(mark)
    command = f"{shlex.join(['my docker', *words])} $HOME; >{mark}"
    connection = workstation.using(docker_host.connection())
    tunnel = lab.tunnel(connection, docker={"command": command}, timeoutSeconds=0)
    assert tunnel.docker.daemon_id() == docker_host.docker.daemon_id()
    assert seen.read_text().splitlines() == [*words, "$HOME;", f">{mark}", "system", "dial-stdio"]
