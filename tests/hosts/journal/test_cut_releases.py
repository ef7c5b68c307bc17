"""A release is finished or taken back, whether the link is cut or the plugin dies."""

import contextlib

import pytest
from lab import PluginError, in_background, wait_until
from lab.cutter import Cutter
from lab.host_kinds import OTHER_KINDS
from lab.journal import leftovers, settle
from lab.relay import Relay
from lab.site import changed, read_tree, write_tree

# Each `sh`, each client and each way to work, and not every combination of them.
SITES = [
    ("gnu-sh", "openssh", "sudo"),
    ("gnu-bash", "builtin", "sudo"),
    ("busybox-dropbear", "builtin", "plain"),
    *(
        pytest.param((kind, "builtin", "plain"), marks=pytest.mark.other_hosts)
        for kind in OTHER_KINDS
    ),
]


@pytest.mark.parametrize("app_site", SITES, indirect=True, ids="-".join)
def test_the_files_and_what_is_active_agree_wherever_a_release_is_cut(app_site, source):
    site, cutter, path = app_site, Cutter(app_site), app_site.disk / "app"
    active = site.disk / "active"
    activate = f"sleep 0.1; ! grep bad {path}/version && cat {path}/version >{active}"

    def write(version):
        for old in source.glob("of-*"):
            old.unlink()
        write_tree(source, {"version": version, f"of-{version}": version * 2000})

    def update():
        return site.plugin.update(state, state.inputs)

    def attempt(_error=None):
        with contextlib.suppress(PluginError):
            update()
            pytest.fail("a bad release has passed")

    def holds(tree):
        assert (read_tree(path), active.read_text()) == (tree, tree["version"])

    def after_a_kill(_error):
        site.plugin.close()
        # The release may be taken back before anything connects again.
        wait_until(lambda: active.read_text() == (path / "version").read_text(), "the host")
        site.next_operation()
        attempt()

    write("first")
    inputs = cutter.access | {"source": str(source), "path": str(path), "activate": activate}
    state, good = site.plugin.create("SshDirectory", inputs), read_tree(source)
    write("bad")
    for number, fault in enumerate(list(cutter.faults(attempt, 3))):
        write("bad")
        cutter.interrupt(update, fault, after_a_kill)
        holds(good)
        write(f"good{number}")
        (state, error), good = cutter.interrupt(update, fault), read_tree(source)
        assert not (error and fault[0] == "cut"), error
        holds(good)
    site.next_operation().delete(state)
    site.next_operation()
    settle(site.machine)
    assert (path.exists(), leftovers(site.machine)) == (False, [])


def test_files_that_cut_the_link_are_taken_back_and_the_same_up_says_so(either_site):
    site, path, relay = (
        either_site,
        either_site.disk / "rules",
        Relay(either_site.lab, either_site.machine),
    )
    gate, state = site.disk / "gate", site.disk / "firewall"
    waiting = f"until [ -e {gate} ]; do sleep 0.1; done"
    activate = f"cat {path} >{state}; grep open {path} || {{ {waiting}; false; }}"
    file = site.file(
        path, "open", activate=activate, connection=site.connection(host=relay.address)
    )
    updating = in_background(lambda: site.change(file, content="closed"))
    wait_until(lambda: state.read_text() == "closed", "the activation")
    relay.refuse()
    relay.cut()
    gate.touch()
    wait_until(lambda: state.read_text() == "open", "the host to go back by itself")
    relay.forward()
    assert "the earlier files are back" in str(updating.exception())


@pytest.mark.parametrize("then", ["the same", "a bad one", "a delete"])
@pytest.mark.kinds_take_turns
def test_after_a_good_release_that_never_reached_the_state(site, then):
    path, log, gate = site.disk / "conf", site.disk / "log", site.disk / "gate"
    activate = f"cat {path} >>{log}; until [ -e {gate} ]; do sleep 0.1; done; ! grep bad {path}"
    gate.touch()
    file = site.file(path, "one ", activate=activate)
    gate.unlink()
    updating = in_background(lambda: site.change(file, content="two "))
    wait_until(lambda: "two" in log.read_text(), "the activation")
    site.plugin.kill()
    assert updating.exception()

    plugin, content = site.next_operation(), "two " if then == "the same" else "bad "
    work = (
        plugin.delete
        if then == "a delete"
        else lambda old: plugin.update(old, changed(old, content=content))
    )
    working = in_background(lambda: work(file))
    plugin.engine.wait_for("waiting for an earlier release")
    gate.touch()
    assert (working.exception() is None) == (then != "a bad one")
    expected = {"the same": "one two ", "a bad one": "one two bad one ", "a delete": "one two "}
    assert log.read_text() == expected[then]
    site.next_operation()
    settle(site.machine)
    names = [each.name.split(".")[0] for each in leftovers(site.machine) if each.is_file()]
    assert (names, path.exists()) == (([], False) if then == "a delete" else (["claim"], True))
