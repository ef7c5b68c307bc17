"""One suite for both clients, for the login shells sh, bash, fish and tcsh, and for BusyBox."""

import hashlib
import os
from pathlib import Path

import pytest
from lab import PluginError, Secret, in_background, wait_until
from lab.hints import Hint
from lab.site import PASSWORD, mode, read_tree, write_tree

NAMES_ITS_SHELL = {"fish": "echo $FISH_VERSION", "tcsh": "echo $tcsh", "gnu-bash": "echo $BASH"}
TREE = {
    "app.conf": "port 80\n",
    "bin/run": "#!/bin/sh\n",
    "deep/er/file": "",
    "empty": None,
    "link": Path("bin/run"),
    "dangling": Path("/no/such//place/."),
    f"{'long' * 40}/{'name' * 40}": "beyond tar's 100 bytes",
    "long-link": Path("far/" * 60 + "away"),
}


def test_commands(any_site):
    site = any_site
    done = site.command("sh -c 'echo out; printf err >&2'")
    assert (done.outputs["stdout"], done.outputs["stderr"]) == (Secret("out\n"), Secret("err"))
    for command in (NAMES_ITS_SHELL.get(site.kind, "echo $HOME"), "pwd", "echo one\necho two"):
        as_ssh = site.machine.ssh(command).stdout
        assert as_ssh.strip()
        assert site.stdout(command) == site.stdout(Secret(command)) == as_ssh

    for command in ("pwd; env; cat", Secret("pwd; env; cat")):
        said = site.stdout(
            command, directory=site.disk, environment={"GREETING": "a 'b' $c"}, stdin="fed\0in"
        )
        assert said.startswith(f"{site.disk}\n") and said.endswith("\nfed\0in")
        assert "\nGREETING=a 'b' $c\n" in said and "PULUMI" not in said
    assert "GREETING" not in site.stdout("env; cat")

    failing = "sh -c 'seq 100; echo broken >&2; exit 7'"
    message = Hint("fix what the output names").is_raised_by(site.command, failing)
    assert "`create` exited with status 7" in message and "stderr: broken" in message
    assert "stdout: 100" in message and "stdout: 50" not in message
    assert site.stdout("echo mended") == "mended\n"
    # One each for `ssh` above, and one for all of ours.
    assert site.machine.sshd.logins() == 3 + 1


def test_ctrl_c_ends_the_command_and_spares_an_earlier_daemon(any_site):
    site = any_site
    site.command("sh -c 'env sleep 4321 >/dev/null 2>&1 &'")
    running = in_background(
        lambda: site.command("sh -c 'echo started >&2; env sleep 1234; true'; true")
    )
    site.plugin.engine.wait_for("started", "INFO")
    wait_until(lambda: "\nsleep 1234" in site.processes(), "the command to start")
    site.plugin.cancel()
    assert "cancelled" in str(running.exception()) and "may have run" in str(running.exception())
    wait_until(lambda: "sleep 1234" not in site.processes(), "the command to end", timeout=20)
    site.plugin.close()
    wait_until(lambda: "sh -s" not in site.processes(), "our shells to end", timeout=20)
    assert "sleep 4321" in site.processes()


def test_sudo(any_site):
    site = any_site
    site.machine.allow_sudo("app ALL=(ALL) ALL")
    root = site.as_app(sudo=True, sudoPassword=PASSWORD + "\n")
    said = site.stdout("id -u; cat; env", **root, stdin="fed\n", environment={"KEPT": "yes"})
    assert said.startswith("0\nfed\n") and "\nKEPT=yes\n" in said and "horse" not in said

    path = site.disk / "closed/file"
    file = site.plugin.create("SshFile", root | {"path": str(path), "content": "x", "owner": "app"})
    assert (path.stat().st_uid, path.parent.stat().st_uid) == (site.machine.accounts.id("app"), 0)
    assert site.stdout("id -un", **site.as_app()) == "app\n"
    site.next_operation().delete(file)
    assert read_tree(site.disk) == {}


def test_the_life_of_a_file(any_site):
    site, path = any_site, any_site.disk / "new/parents/.env"
    inputs = site.as_app(path=path, content=Secret("TOKEN=1\n"))
    file = site.plugin.create("SshFile", inputs)
    assert (path.read_text(), mode(path), mode(path.parent)) == ("TOKEN=1\n", 0o600, 0o755)
    assert file.outputs["digest"] == Secret(hashlib.sha256(b"TOKEN=1\n").hexdigest())
    assert site.plugin.read(file) == file

    path.write_text("TOKEN=2\n")
    drifted = site.plugin.read(file)
    assert site.plugin.diff(drifted, inputs).diffs == ["content"]
    file = site.plugin.update(drifted, inputs)
    assert path.read_text() == "TOKEN=1\n" and not site.plugin.diff(file, inputs).diffs

    site.next_operation().delete(file)
    assert read_tree(site.disk) == {}


def test_the_life_of_a_folder(any_site, source):
    site, path = any_site, any_site.disk / "opt/config"
    inputs = site.inputs(path=path, source=write_tree(source, TREE), owner="app", group="docker")
    folder = site.plugin.create("SshDirectory", inputs)
    assert read_tree(path) == TREE and os.readlink(path / "dangling") == os.readlink(
        source / "dangling"
    )
    assert [mode(path / name) for name in ("app.conf", "bin/run", "bin")] == [0o644, 0o755, 0o755]
    owners = {(each.lstat().st_uid, each.lstat().st_gid) for each in [path, *path.rglob("*")]}
    assert owners == {(site.machine.accounts.id("app"), 60999)} and path.parent.owner() == "root"
    assert site.plugin.read(folder) == folder

    (path / "app.conf").write_text("port 81\n")
    (path / "bin/run").chmod(0o777)
    (path / "link").unlink()
    (path / "link").symlink_to("elsewhere")
    (path / "empty").rmdir()
    os.chown(path / "deep/er/file", 0, 0)
    (path / "deep/theirs").write_text("stays")
    drifted = site.next_operation().read(folder)
    changed = ["app.conf", "bin/run", "deep/er/file", "empty", "link"]
    site.plugin.update(drifted, inputs, preview=True)
    site.plugin.engine.wait_for(f"will change {', '.join(changed)}")
    folder = site.plugin.update(drifted, inputs)
    site.plugin.engine.wait_for("sending 2 files")
    assert read_tree(path) == TREE | {"deep/theirs": "stays"} and mode(path / "bin/run") == 0o755
    assert site.plugin.read(folder) == folder

    site.next_operation().delete(folder)
    assert read_tree(site.disk) == {"opt/config/deep/theirs": "stays"}


def test_a_path_that_is_a_folder_is_refused(any_site):
    with pytest.raises(PluginError, match=r"`path` names .* which is a folder on the host"):
        any_site.plugin.create("SshFile", any_site.inputs(path=any_site.disk, content=""))
