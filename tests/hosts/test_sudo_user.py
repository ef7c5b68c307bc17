"""`sudoUser`."""

import pytest
from lab import PluginError
from lab.hints import Hint
from lab.journal import leftovers, settle
from lab.site import PASSWORD, changed

FACTS = 'echo "$(id -u) $HOME $PWD"'


def facts(site, user):
    home = site.machine.accounts.home(user)
    return f"{site.machine.accounts.id(user)} {home} {home}\n"


@pytest.mark.parametrize("login", ["root", "app"])
def test_every_resource_works_as_that_user_and_in_that_home(either_site, login):
    site, accounts = either_site, either_site.machine.accounts
    accounts.add("db")
    accounts.set_shell("db", "/usr/sbin/nologin")
    accounts.home(login).chmod(0o700)
    site.machine.allow_sudo("root ALL=(ALL) ALL", "app ALL=(db, root) NOPASSWD: ALL")
    site.machine.write(
        "/etc/doas.conf", *(f"permit nopass setenv {{ PATH }} {u}" for u in ("app", "root"))
    )
    access = {"connection": site.connection(user=login), "sudoUser": "db"}
    is_db = f"[ $(id -u) = {accounts.id('db')} ]"

    assert site.stdout(FACTS, until={"command": is_db}, **access) == facts(site, "db")
    assert site.stdout("id -u", **access | {"sudoUser": "root"}) == "0\n"
    assert site.stdout(FACTS, **access | {"sudoUser": login}) == facts(site, login)
    assert site.stdout(FACTS, connection=access["connection"]) == facts(site, login)

    file = site.file("~/conf", activate=is_db, **access)
    assert (accounts.home("db") / "conf").stat().st_uid == accounts.id("db")
    read = site.plugin.create("SshRead", site.inputs(path="conf", secret=False, **access))
    assert read.outputs["content"] == "text"
    site.plugin.delete(file)
    site.next_operation()
    settle(site.machine)
    assert ((accounts.home("db") / "conf").exists(), leftovers(site.machine)) == (False, [])


@pytest.mark.not_on("openwrt", "esxi", reason="they have no `su`")
def test_root_needs_no_sudo_for_it(site):
    assert site.stdout(FACTS, sudoUser="app") == facts(site, "app")


@pytest.mark.not_on("ksh93-doas", reason="doas takes no password from a script")
def test_a_user_whom_sudo_refuses_is_named_and_spoils_no_password(site):
    site.machine.accounts.add("db")
    site.machine.allow_sudo("app ALL=(db) ALL")
    access = site.as_app(sudoPassword=PASSWORD)
    message = Hint("check that this user exists").is_raised_by(
        site.stdout, "id", sudoUser="absent", **access
    )
    assert "`sudoUser` is absent" in message
    command = site.command(FACTS, sudoUser="db", **access)
    assert command.outputs["stdout"].value == facts(site, "db")
    assert site.change(command, sudoUser=None).outputs["stdout"].value == facts(site, "app")
    for edits in ({"sudo": False}, {"sudoUser": "-s"}):
        with pytest.raises(PluginError, match=r"^`sudoUser` is"):
            site.plugin.diff(command, changed(command, **edits))
