"""What is special to `client: "openssh"`: it starts processes and makes files."""

import signal
from pathlib import Path

import pytest
from lab import in_background, wait_until
from lab.usage import control_folders, started_by


def hold_a_login(client, plugin, machine, **changes):
    """Starts a wait whose command runs until the returned file is removed."""
    flag = machine.accounts.home() / client.home.name
    command = f"touch {flag}; while [ -e {flag} ]; do sleep 0.1; echo; done"
    connection = client.connection(machine, **changes)
    wait = in_background(lambda: plugin.wait_for_ssh(connection, until={"command": command}))
    wait_until(lambda: flag.exists() or (wait.done() and wait.result()), "the command to start")
    return wait, flag


@pytest.mark.parametrize("end", ["ready", "cancel", "engine-gone", "SIGTERM", "SIGKILL"])
def test_no_process_or_folder_is_left(lab, openssh, machine, end):
    temporary = lab.folder("tmp")
    openssh.environment["TMPDIR"] = str(temporary)
    with openssh.plugin() as plugin:
        wait, flag = hold_a_login(openssh, plugin, machine)
        folders = control_folders(plugin)
        assert folders and all(folder.exists() for folder in folders)
        if end == "ready":
            flag.unlink()
            assert wait.result()["ready"]
        elif end == "cancel":
            plugin.cancel()
        elif end == "engine-gone":
            plugin.close()
        else:
            plugin.process.send_signal(signal.Signals[end])

        wait_until(lambda: not started_by(plugin), "ssh to end", timeout=20)
        wait_until(lambda: not any(map(Path.exists, folders)), f"{folders} to go", timeout=20)
        wait_until(lambda: not machine.sshd.session_processes(), "the login to end", timeout=20)
    wait_until(lambda: not any(temporary.iterdir()), "TMPDIR to be empty", timeout=20)


def test_nothing_is_left_when_killed_in_the_middle_of_a_login(lab, openssh, machine):
    temporary = lab.folder("tmp")
    openssh.environment["TMPDIR"] = str(temporary)
    dialling = openssh.home / "dialling"
    openssh.configure(f"ProxyCommand sh -c 'touch {dialling}; cat 3>&1 >/dev/null'")
    with openssh.plugin() as plugin:
        in_background(lambda: plugin.wait_for_ssh(openssh.connection(machine, perDialTimeout=0)))
        wait_until(dialling.exists, "ssh to dial")
        folders = control_folders(plugin)
        plugin.process.kill()
        wait_until(lambda: not started_by(plugin), "ssh to end", timeout=20)
    assert not any(map(Path.exists, folders))
    assert not any(temporary.iterdir())


def test_no_secret_is_in_the_arguments_or_environment_of_ssh(lab, openssh, machine):
    key = lab.new_key("ed25519", "-a", "1", "-N", "open sesame")
    machine.accounts.authorize(machine.key, key)
    with openssh.plugin() as plugin:
        given = {"privateKey": key.private, "privateKeyPassword": "open sesame"}
        wait, flag = hold_a_login(openssh, plugin, machine, **given)
        folders = [Path(f"/proc/{pid}") for pid in started_by(plugin)]
        files = [folder / name for folder in folders for name in ("cmdline", "environ")]
        visible = "".join(file.read_text(errors="replace") for file in files)
        modes = {folder.stat().st_mode & 0o777 for folder in control_folders(plugin)}
        flag.unlink()
        wait.result()
    assert machine.address in visible
    assert "open sesame" not in visible and not key.appears_in(visible)
    assert modes == {0o700}


def test_paths_stay_text(client, machine):
    folder = client.home / '-o it\'s "$(touch ran)" %h ${HOME} #'
    folder.mkdir()
    key, known_hosts = folder / "key", folder / "known hosts"
    key.touch(mode=0o600)
    key.write_text(machine.key.private)
    known_hosts.write_text(f"{machine.sshd.known_hosts_name} {machine.host_key.public}\n")
    config = (client.home / ".ssh/config").rename(folder / "config")
    paths = {"privateKeyPath": key, "knownHostsPath": known_hosts, "sshConfigPath": config}
    given = {field: str(path) for field, path in paths.items()}
    assert client.whoami(machine, privateKey=None, hostKeyChecking="strict", **given) == "root"
    assert not list(client.home.parent.glob("plugin-*/ran"))


def test_only_the_openssh_client_needs_an_ssh_program(builtin, openssh, machine):
    for client in (builtin, openssh):
        client.environment["PATH"] = str(client.home)
    assert builtin.whoami(machine) == "root"
    error = openssh.final_error(machine)
    assert "`ssh`" in error and "hint:" in error
