"""What a user's start-up files print and export changes nothing of our work."""

import pytest
from lab import Secret
from lab.cloud_init import CloudInit
from lab.images import Shipping, docker_machine, output_of
from lab.site import Site, read_tree, write_tree

TREE = {"a": "1", "sub/*": "2"}


@pytest.mark.parametrize(
    "bashrc",
    [
        "declare -xr TMOUT=1",
        "set -euo pipefail; set -o noclobber -o noglob; export SHELLOPTS",
        "set -o xtrace -o verbose; export SHELLOPTS",
        "shopt -s failglob nullglob; export BASHOPTS",
        "echo Welcome; printf 'no line end'; echo warning >&2",
    ],
)
@pytest.mark.parametrize("sudo", [False, True])
def test_commands_and_files(lab, source, bashrc, sudo):
    site = Site(lab, "gnu-bash")
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    CloudInit(site.machine).finish()
    (site.machine.accounts.home("app") / ".bashrc").write_text(bashrc)
    access = site.as_app(sudo=sudo, until={"cloudInit": True})
    probe = 'sleep 1.5; echo "[${TMOUT-}] $SHELLOPTS"' if "TMOUT" in bashrc else "echo $SHELLOPTS"

    done = site.command(probe, environment={"TOKEN": Secret("hunter2")}, delete=":", **access)
    if not sudo:
        assert done.outputs["stdout"].value == site.machine.ssh(probe, "app").stdout
    assert (
        "hunter2" not in done.outputs["stderr"].value and "j_" not in done.outputs["stderr"].value
    )
    folder = site.folder(site.disk / "app", write_tree(source, TREE), **access)
    write_tree(source, {"a": "3"})
    folder = site.change(site.plugin.read(folder))
    assert read_tree(site.disk / "app") == read_tree(source)
    for each in (folder, done):
        site.plugin.delete(each)
    assert read_tree(site.disk) == {} and site.machine.sshd.logins() == (1 if sudo else 2)


def test_a_time_limit_that_the_login_itself_exports_reaches_only_the_command(lab):
    site = Site(lab, "gnu-bash")
    site.machine.sshd.reconfigure(f"SetEnv TMOUT=1 PATH={site.machine.folder}/bin")
    assert site.stdout("sleep 1.5; echo $TMOUT") == "1\n"


@pytest.mark.parametrize("client", ["builtin", "openssh"])
def test_an_image_and_a_tunnel_get_past_a_greeting(lab, client):
    shipping = Shipping(lab, docker_machine(lab, sshd=False).docker, host := docker_machine(lab))
    host.accounts.set_shell("root", "/bin/bash")
    (host.accounts.home() / ".bashrc").write_text("echo Welcome; printf 'no line end'")
    host.sshd.reconfigure("AllowStreamLocalForwarding no")
    connection = host.connection(client=client, sshConfigPath="none")
    shipping.build("one")
    shipping.create(connection=connection, timeoutSeconds=0)
    assert output_of(host.docker, "app:dev") == "one"
    assert lab.tunnel(connection).docker.daemon_id() == host.docker.daemon_id()
