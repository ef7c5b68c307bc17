"""A command starts as a new `ssh` would start it, and reads as it would with LF."""

import shutil
from dataclasses import replace

import pytest
from lab import UNKNOWN, PluginError, Secret, in_background
from lab.cloud_init import CloudInit
from lab.hints import Hint
from lab.site import Site, read_tree, write_tree

PROBE = 'pwd; ls; id; echo "[$GREETING] [$OLDPWD] $SHELL"'
UNSET = Hint("have `create` keep that value in a file")


def with_pam_env(site):
    with (site.machine.folder / "etc/pam.d/sshd").open("a") as steps:
        steps.write("session required pam_env.so\n")
    site.machine.write("/etc/environment")
    site.machine.sshd.reconfigure("UsePAM yes")


@pytest.mark.parametrize("client", ["builtin", "openssh"])
def test_each_change_by_another_login_reaches_the_next_command(lab, client):
    site = Site(lab, "gnu-bash", client)
    with_pam_env(site)
    accounts, home = site.machine.accounts, site.machine.accounts.home("app")
    shutil.copytree(home, disk := lab.folder("data") / "home")
    shutil.chown(disk, accounts.id("app"))
    shutil.chown(disk / ".ssh", accounts.id("app"))
    (disk / "on-the-disk").touch()
    changes = [
        (0, lambda: None),
        (0, lambda: accounts.add("someone")),
        (0, lambda: site.machine.sandbox.run("mount", "--bind", disk, home)),
        (0, lambda: (disk / ".bashrc").write_text("export GREETING=from-bashrc")),
        (0, lambda: (disk / ".bashrc").write_text("")),
        (1, lambda: site.command("echo GREETING=hello >>/etc/environment")),
        (1, lambda: accounts.join_docker_group("app")),
        (1, lambda: accounts.set_shell("app", "/bin/sh")),
    ]
    site.command(**site.as_app(create="true"))
    seen = set()
    for new_logins, change in changes:
        change()
        expected, logins = site.machine.ssh(PROBE, "app").stdout, site.machine.sshd.logins()
        assert site.stdout(**site.as_app(create=PROBE)) == expected
        assert site.machine.sshd.logins() == logins + new_logins, expected
        seen.add(expected)
    assert len(seen) == 6


def test_a_home_that_is_a_symlink(site):
    home = site.machine.accounts.home("app")
    home.symlink_to(home.rename(home.with_name("real")))
    assert site.stdout(**site.as_app(create=PROBE)) == site.machine.ssh(PROBE, "app").stdout


def test_a_changed_environment_under_sudo_and_with_a_directory(lab):
    site = Site(lab)
    with_pam_env(site)
    site.machine.allow_sudo("Defaults env_keep += GREETING", "app ALL=(ALL) NOPASSWD: ALL")
    as_root = site.as_app(sudo=True)
    site.command("echo GREETING=hello >>/etc/environment", **as_root)
    expected = site.machine.ssh(f"sudo sh -c '{PROBE}'", "app").stdout
    assert site.stdout(PROBE, **as_root) == expected and "[hello]" in expected

    site.command(**site.as_app(create="true"))
    site.disk.chmod(0o770)
    shutil.chown(site.disk, 0, 60999)
    site.machine.accounts.join_docker_group("app")
    assert site.stdout(**site.as_app(create="pwd", directory=site.disk)) == f"{site.disk}\n"


def test_a_group_that_cloud_init_adds_after_our_login(either_site):
    site = either_site
    cloud_init = CloudInit(site.machine)
    cloud_init.run()
    waiting = site.as_app(create="id -Gn", until={"cloudInit": True})
    running = in_background(lambda: site.stdout(**waiting))
    site.plugin.engine.wait_for("cloud-init is still running")
    site.machine.accounts.join_docker_group("app")
    cloud_init.finish()
    assert running.result() == site.machine.ssh("id -Gn", "app").stdout == "app docker\n"


@pytest.mark.parametrize("mark", [str, Secret])
def test_a_command_that_was_saved_on_windows(site, mark):
    def windows(text):
        return mark("\ufeff" + text.replace("\n", "\r\n"))

    inputs = {"directory": site.disk, "stdin": "a\r\n", "until": {"command": windows("true\n")}}
    made = site.command(windows("mkdir data\ncat >in\n"), delete=windows("rmdir data\n"), **inputs)
    assert read_tree(site.disk) == {"data": None, "in": "a\r\n"}
    with pytest.raises(PluginError, match="status 1"):
        site.command(windows("set -e\nfalse\ntrue\n"))

    # An earlier release stored them as they were typed.
    typed = {"create": windows("mkdir data\ncat >in\n"), "delete": windows("rmdir data\n")}
    stored = replace(made, inputs=made.inputs | typed)
    assert not site.next_operation().diff(stored, made.inputs).diffs
    assert site.change(stored, timeoutSeconds=9).outputs == made.outputs
    site.plugin.delete(stored)
    assert read_tree(site.disk) == {"in": "a\r\n"}


@pytest.mark.parametrize("kind", ["gnu-sh", "gnu-bash", "busybox-dropbear"])
def test_a_copied_script_that_fails_for_its_line_ends(lab, source, kind):
    site, hint = Site(lab, kind), Hint("save that script with LF line ends")
    scripts = {"run": "#!/bin/sh\ntrue\n", "by-env": "#!/usr/bin/env sh\n", "a.sh": "set -e\n\n"}
    write_tree(source, {name: text.replace("\n", "\r\n") for name, text in scripts.items()})
    folder = site.folder("~/app", source)
    commands = ["cd app && ./run", "~/app/by-env", "sh app/a.sh"]
    for command in commands:
        assert "has Windows line ends" in hint.is_raised_by(site.command, command)
    for other in ("cat app/run; exit 1", "no-such-program"):
        Hint("fix what the output names").is_raised_by(site.command, other)
    write_tree(source, scripts)
    site.change(folder)
    site.command("; ".join(f"({command}) || exit" for command in commands))


def test_a_variable_that_only_pulumi_command_sets(site):
    write_tree(site.disk, {"ours/file": "", "theirs": ""})
    delete = f"rm -r {site.disk}/$PULUMI_COMMAND_STDOUT"
    message = UNSET.is_raised_by(site.command, "true", delete=delete, connection=UNKNOWN)
    assert message.startswith("`delete` uses PULUMI_COMMAND_STDOUT")
    UNSET.is_raised_by(site.command, "true", update='echo "${PULUMI_COMMAND_STDERR}"')
    site.plugin.check("SshCommand", site.inputs(create=delete, environment=UNKNOWN))

    made = site.command("true", delete=delete, environment={"PULUMI_COMMAND_STDOUT": "ours"})
    stored_earlier = replace(made, inputs=made.inputs | {"environment": {}})
    assert "pulumi state delete" in UNSET.is_raised_by(site.plugin.delete, stored_earlier)
    site.plugin.delete(made)
    assert read_tree(site.disk) == {"theirs": ""}
