"""What the three resources share: waiting, host keys, `machine`, and hosts that are gone."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import UNKNOWN, PluginError, in_background
from lab.hints import Hint
from lab.host_kinds import OTHER_KINDS
from lab.site import Site, changed, read_tree, write_tree

pytestmark = pytest.mark.not_on(*OTHER_KINDS, reason="the host's tools play no part")

ANOTHER_MACHINE = Hint("give `machine` a new value, such as the VM's id")
WAYS_OUT = Hint("the state is whole, and names the host {}. If that is stopped, start it")


@pytest.fixture(params=["SshCommand", "SshFile", "SshDirectory"])
def make(request, site, source):
    """Creates a resource that leaves the file `made` in the user's home, and removes it again."""
    inputs = {
        "SshCommand": {"create": "echo >made", "update": "echo >updated", "delete": "rm made"},
        "SshFile": {"path": "made", "content": "\n"},
        "SshDirectory": {"path": "~", "source": write_tree(source, {"made": "\n"})},
    }[request.param]
    return lambda **more: site.plugin.create(request.param, site.inputs(**inputs | more))


def left_on(site):
    return {name for name in read_tree(site.machine.accounts.home()) if not name.startswith(".")}


def test_it_waits_for_the_host_and_for_until(site, make):
    ready = site.disk / "ready"
    site.machine.sshd.stop()
    making = in_background(lambda: make(until={"command": f"test -e {ready}"}))
    site.plugin.engine.wait_for("refused", "INFO")
    site.machine.sshd.start()
    site.plugin.engine.wait_for("`until.command` exited", "INFO")
    assert left_on(site) == set()
    ready.touch()
    made = making.result()
    assert left_on(site) == {"made"}
    ready.unlink()
    site.next_operation().delete(site.plugin.read(made))
    assert left_on(site) == set()


def test_a_new_key_is_tried_and_stored_and_nothing_is_done(site, make):
    old, key = make(machine="vm-1"), site.lab.new_key()
    (site.machine.accounts.home() / "made").unlink()
    unknown = changed(old, connection=site.connection(privateKey=UNKNOWN))
    foreseen = site.next_operation().update(old, unknown, preview=True).outputs
    assert len(foreseen) == 2 and foreseen.items() <= old.outputs.items()

    connection = site.connection(privateKey=key.private)
    with pytest.raises(PluginError, match="accepted none of our keys"):
        site.change(old, connection=connection, timeoutSeconds=0)
    site.machine.accounts.authorize(key)
    site.next_operation()
    assert site.change(old, connection=connection).outputs == old.outputs
    assert left_on(site) == set()
    old = site.change(old, timeoutSeconds=0)
    Hint("store them first with a plain `up`").is_raised_by(site.next_operation().delete, old)
    (site.machine.accounts.home() / "made").touch()
    site.plugin.delete(site.change(old, connection=connection))
    assert left_on(site) == set()


@pytest.mark.parametrize("before", [{"machine": "vm-1"}, {}], ids=["changed", "first"])
def test_a_new_machine_gets_everything_and_the_old_one_keeps_it(lab, site, make, before):
    old, other = make(**before), Site(lab)
    hint = ANOTHER_MACHINE.is_raised_by(site.change, old, connection=other.connection())
    assert "no credentials were sent" in hint
    unchecked = other.connection(hostKeyChecking="off")
    ANOTHER_MACHINE.is_raised_by(site.change, old, connection=unchecked)

    new = site.change(old, connection=other.connection(), machine="vm-2")
    assert left_on(site) == left_on(other) == {"made"}
    site.next_operation().delete(new)
    assert (left_on(site), left_on(other)) == ({"made"}, set())


def test_a_first_machine_with_the_same_key_is_no_change(site, make):
    old = make()
    (site.machine.accounts.home() / "made").unlink()
    assert site.change(old, machine="vm-1").outputs == old.outputs and left_on(site) == set()


def test_a_new_host_key_can_be_named_and_triggers_do_not_forget_the_old(lab, site):
    old = site.command("echo create", update="echo update")
    site.machine.sshd.host_keys = [lab.new_key()]
    site.machine.sshd.restart()
    ANOTHER_MACHINE.is_raised_by(site.change, old, triggers=[1])
    new = site.change(old, connection=site.connection(hostKey=site.machine.host_key.public))
    assert new.outputs["stdout"] == old.outputs["stdout"]
    site.plugin.engine.wait_for("counts as the same machine", "WARNING")


def test_a_shared_login_does_not_vouch_for_another_resources_key(lab, site):
    old = site.command("true", delete=f"touch {site.disk}/deleted")
    site.machine.sshd.host_keys = [lab.new_key()]
    site.machine.sshd.restart()
    site.next_operation().create("SshCommand", site.inputs(create="true"), name="other")
    assert "not the one recorded" in WAYS_OUT.is_raised_by(site.plugin.delete, old)
    assert read_tree(site.disk) == {}


def test_a_jump_hosts_new_key(lab, site):
    bastion = lab.machine()
    old = site.command("true", connection=site.connection(proxy=bastion.connection()))
    bastion.sshd.host_keys = [lab.new_key()]
    bastion.sshd.restart()
    site.next_operation()
    hint = Hint("if this jump host has a new key for a good reason")
    hint.is_raised_by(site.change, old, triggers=[1])
    named = bastion.connection(hostKey=bastion.host_key.public)
    site.change(old, triggers=[1], connection=site.connection(proxy=named))


@pytest.mark.long
def test_a_host_that_is_gone(site):
    file, command = site.file("file"), site.command("true", delete="touch deleted")
    silent = site.command("true")
    site.machine.sshd.stop()
    plugin = site.next_operation()
    plugin.delete(silent)

    started = time.monotonic()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(plugin.read, [file] * 8)) == [file] * 8
    # Eight waits of 10 s, two at a time, would take 40.
    assert 9 < time.monotonic() - started < 35
    plugin.engine.wait_for("the state is kept", "WARNING")
    variable = f"PULUMI_SSH_DELETE_UNREACHABLE={site.machine.address}"
    for each in (file, command):
        assert variable in WAYS_OUT.is_raised_by(plugin.delete, each)

    listed = dict([variable.split("=")])
    plugin = site.next_operation(listed)
    for each in (file, command):
        plugin.delete(each)
    plugin.engine.wait_for("nothing is done on the machine", "WARNING")
    assert left_on(site) == {"file"}

    site.machine.sshd.start()
    plugin = site.next_operation(listed)
    for each in (file, command):
        plugin.delete(each)
    assert left_on(site) == {"deleted"}


def test_a_host_that_a_refresh_found_stopped_gets_its_deletes_once_it_is_started(site):
    file = site.file("file")
    site.machine.sshd.stop()
    assert site.next_operation().read(file) == file
    site.plugin.engine.wait_for("the state is kept", "WARNING")
    site.machine.sshd.start()
    site.plugin.delete(file)
    assert left_on(site) == set()


def test_a_custom_timeout_ends_a_refresh(site):
    file = site.file("file")
    (site.machine.folder / "bin/sha256sum").unlink()
    site.machine.install("sha256sum", "sleep 1000")
    with pytest.raises(PluginError, match="customTimeouts"):
        site.next_operation().read(file, timeout=2)


def test_a_cloud_images_notice_is_no_host_without_sh(site):
    notice = "echo 'Please login as the user ubuntu.';exit 142"
    site.machine.accounts.authorize(f'command="{notice}" {site.lab.key.public}')
    with pytest.raises(PluginError, match='set `user` to "ubuntu"'):
        site.file("file", timeoutSeconds=0)
    making = in_background(lambda: site.file("file"))
    site.plugin.engine.wait_for("only to ask for ubuntu", "INFO")
    site.machine.accounts.authorize(site.lab.key)
    making.result()


@pytest.mark.parametrize("client", ["builtin", "openssh"])
def test_all_kinds_share_one_login_and_get_a_new_one_when_it_ends(lab, source, client):
    # Not Dropbear: 2022.83 can abort a connection on which sessions start and end at once.
    site = Site(lab, "gnu-sh", client)
    write_tree(source, {"a/b": "c"})
    work = [
        lambda n: site.command("true", str(n), until={"command": "true"}),
        lambda n: site.file(site.disk / f"new/deep/{n}", name=str(n)),
        lambda n: site.folder(site.disk / f"new/{n}", source, str(n)),
    ]
    with ThreadPoolExecutor(3) as pool:
        made = list(pool.map(lambda n: work[n % 3](n), range(12)))
    assert site.machine.sshd.logins() == 1 and len(read_tree(site.disk)) == 8

    site.machine.sshd.restart()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(site.plugin.delete, made))
    assert site.machine.sshd.logins() == 2 and read_tree(site.disk) == {}
