"""`activate` runs when files have changed, and the earlier files come back if it fails."""

import os
import random
import shutil
from pathlib import Path

import pytest
from lab import PluginError, Secret, in_background, wait_until
from lab.hints import Hint
from lab.journal import journal, leftovers, settle
from lab.rights import ACL, STRANGER, WEB, acl, put, rights
from lab.site import changed, read_tree, write_tree

MEND = Hint("in the files or in `activate`")
WENT_BACK = "the earlier files are back, and `activate` has succeeded with them"


class Service:
    """Its `activate` notes the text that it finds, and takes any but `bad`."""

    def __init__(self, site):
        self.path, self._log = site.disk / "etc/app.conf", put(site.disk / "log", 0o666, text="")
        noting = f"cat {self.path} >>{self._log}; echo >>{self._log}; echo checking"
        self.activate = f"sh -c '{noting}; if grep bad {self.path} >&2; then exit 1; fi'"

    def activations(self):
        texts = self._log.read_text().split()
        self._log.write_text("")
        return texts


def is_tidy(site):
    site.next_operation()
    settle(site.machine)
    return [each for each in leftovers(site.machine) if "release" in each.name] == [] and [
        *site.disk.rglob(".pulumi-ssh*")
    ] == []


def test_a_files_life(any_site):
    site, service = any_site, Service(any_site)
    message = MEND.is_raised_by(site.file, service.path, "bad", activate=service.activate)
    assert "there were no earlier ones" in message
    assert (service.activations(), service.path.parent.exists()) == (["bad"], False)

    file = site.file(service.path, "one", activate=service.activate)
    assert service.activations() == ["one"]
    with pytest.raises(PluginError) as error:
        site.change(file, content="bad")
    for part in ("`activate` exited with status 1", "stdout: checking", "stderr: bad", WENT_BACK):
        assert part in str(error.value)
    assert (error.value.stored, service.activations()) == (None, ["bad", "one"])
    assert site.plugin.read(file).outputs == file.outputs

    file = site.change(file, content="two")
    file = site.change(file, activate=f"true; {service.activate}")
    assert service.activations() == ["two"]
    assert is_tidy(site)
    site.plugin.delete(file)
    site.next_operation()
    settle(site.machine)
    assert (service.activations(), service.path.parent.exists()) == ([], False)
    assert not journal(site.machine).exists()


def random_tree(rng):
    """Few names, so that a file, a folder and a symlink often take each other's place."""
    tree = {}
    for _ in range(rng.randint(1, 8)):
        name = "/".join(rng.choices(["a", "b c", "-d"], k=rng.randint(1, 3)))
        if not any(f"{name}/".startswith(f"{old}/") or old.startswith(f"{name}/") for old in tree):
            tree[name] = rng.choice(["one", "two", "#!run", None, Path("a"), Path("gone")])
    return tree


def everything(top):
    def describe(path):
        status = path.lstat()
        return status.st_mode, status.st_uid, status.st_gid

    return read_tree(top), {path: describe(path) for path in top.rglob("*")}


def test_any_change_of_a_folder_is_taken_back_exactly(either_site, source):
    site, path, rng = either_site, either_site.disk / "app", random.Random(28)
    write_tree(source, {"good": ""})
    folder = site.folder(path, source, activate=f"test -e {path}/good")
    for _ in range(8):
        before, tree = everything(path), random_tree(rng)
        changes = {"mode": rng.choice([None, "0640"]), "owner": rng.choice([None, "app"])}
        shutil.rmtree(source)
        write_tree(source, tree)
        with pytest.raises(PluginError, match=WENT_BACK):
            site.change(folder, **changes)
        assert everything(path) == before, tree
        write_tree(source, {"good": ""})
        folder = site.change(folder, **changes)
        assert read_tree(path) == read_tree(source)
    assert is_tidy(site)


@pytest.mark.not_on("openwrt", "esxi", reason="they have no program that copies an ACL")
def test_a_file_that_was_there_before_comes_back_with_all_that_it_had(site):
    service = Service(site)
    os.setxattr(put(service.path, 0o640, STRANGER, WEB), ACL, acl(user=STRANGER + 1, bits=4))
    before = rights(service.path)
    inputs = {"activate": service.activate, "mode": "0600", "owner": "app"}
    assert WENT_BACK in MEND.is_raised_by(site.file, service.path, "bad", **inputs)
    assert service.activations() == ["bad", "old"]
    assert rights(service.path) == before


def test_beside_the_journal_the_very_file_comes_back(site):
    path = site.machine.accounts.home("app") / "conf"
    file = site.file(
        path, "one", activate="! grep bad conf", connection=site.connection(user="app")
    )
    inode = path.stat().st_ino
    # While it is open, no other file can get its number.
    with path.open(), pytest.raises(PluginError, match=WENT_BACK):
        site.change(file, content="bad")
    assert (path.stat().st_ino, path.stat().st_nlink) == (inode, 1)


def test_a_file_that_is_written_in_place_comes_back_in_place(site):
    service = Service(site)
    inode = put(service.path, 0o666).stat().st_ino
    inputs = site.as_app(path=service.path, content="bad", activate=service.activate)
    with pytest.raises(PluginError, match=WENT_BACK):
        site.plugin.create("SshFile", inputs)
    assert (service.activations(), service.path.stat().st_ino) == (["bad", "old"], inode)


@pytest.mark.kinds_take_turns
def test_the_earlier_command_goes_with_the_earlier_files_and_stays_secret(site):
    service = Service(site)
    earlier = Secret(f"{service.activate}; ! ls {site.disk}/fails || ! echo hunter2-token")
    file = site.file(service.path, "one", activate=earlier)
    with pytest.raises(PluginError, match=WENT_BACK):
        site.change(file, content="two", activate="no-such-program")
    assert service.activations() == ["one", "one"]

    (site.disk / "fails").touch()
    with pytest.raises(PluginError, match="going back failed too") as error:
        site.change(file, content="two", activate="false")
    assert "now: the earlier files are in place, but they are not activated" in str(error.value)
    assert "going back: output: [secret]" in str(error.value)
    assert "hunter2" not in str(error.value) + site.plugin.engine.messages()

    (site.disk / "fails").unlink()
    service.activations()
    stored = error.value.stored
    assert list(site.plugin.diff(stored, stored.inputs).diffs) == ["content"]
    repaired = site.change(stored)
    assert (service.activations(), list(site.plugin.diff(repaired, stored.inputs).diffs)) == (
        ["one"],
        [],
    )


def test_a_new_path_moves_the_file_before_it_is_activated(site):
    old, new = site.disk / "sites/old", site.disk / "sites/new"
    file = site.file(
        old, activate=f"[ $(ls {old.parent} | wc -l) = 1 ] && ! grep -r bad {old.parent}"
    )
    assert list(site.plugin.diff(file, changed(file, path=new)).replaces) == []
    with pytest.raises(PluginError, match=WENT_BACK):
        site.change(file, path=new, content="bad")
    assert read_tree(old.parent) == {"old": "text"}
    site.change(file, path=new)
    assert read_tree(old.parent) == {"new": "text"}


@pytest.mark.kinds_take_turns
def test_a_file_that_a_new_machine_has_already_is_activated(site):
    service = Service(site)
    put(service.path, 0o644, text="one")
    site.file(service.path, "one", activate=service.activate)
    assert service.activations() == ["one"]


def test_a_flood_of_output_on_the_way_back_hides_no_cause(site):
    path = site.disk / "conf"
    file = site.file(path, "one", activate=f"! grep bad {path} && seq 400000")
    with pytest.raises(PluginError, match=f"(?s)status 1.*stdout: bad.*{WENT_BACK}"):
        site.change(file, content="bad")


@pytest.mark.kinds_take_turns
def test_a_refresh_and_an_up_repair_and_activate(site):
    service = Service(site)
    file = site.file(service.path, "one", activate=service.activate)
    service.path.write_text("edited")
    site.change(site.plugin.read(file))
    assert service.activations() == ["one", "one"]


@pytest.mark.parametrize("way", ["Ctrl-C", "timeout"])
def test_an_activation_that_is_stopped_goes_back_however_long_that_takes(site, way):
    service, gate = Service(site), site.disk / "gate"
    waiting = f"! grep slow {service.path} || sleep 600; until [ -e {gate} ]; do sleep 1; done"
    gate.touch()
    file = site.file(service.path, "one", activate=f"{waiting}; {service.activate}")
    gate.unlink()
    inputs, options = changed(file, content="slow"), {"timeout": 4} if way == "timeout" else {}
    updating = in_background(lambda: site.plugin.update(file, inputs, **options))
    wait_until(lambda: "sleep 600" in site.processes(), "the activation")
    if way == "Ctrl-C":
        site.plugin.cancel()
    assert "the host goes back to the earlier release by itself" in str(updating.exception())
    assert service.path.read_text() == "one"
    gate.touch()
    assert is_tidy(site)
    assert service.activations() == ["one", "one"]


def test_a_release_that_something_kills_is_taken_back(site):
    service = Service(site)
    killing = f"! grep fatal {service.path} || kill -KILL $PPID; {service.activate}"
    file = site.file(service.path, "one", activate=killing)
    message = Hint("which starts the release afresh").is_raised_by(
        site.change, file, content="fatal"
    )
    assert "the release was cut short" in message
    assert (WENT_BACK in message, service.path.read_text()) == (True, "one")


def test_without_a_journal_nothing_is_changed(site):
    service, run = Service(site), site.machine.sandbox.run
    for path in (site.machine.accounts.home("app"), "/var/tmp"):
        run("mount", "--bind", path, path)
        run("mount", "-o", "remount,bind,ro", path)
    inputs = site.as_app(path=service.path, content="one", activate=service.activate)
    Hint("let this user write to their home").is_raised_by(site.plugin.create, "SshFile", inputs)
    assert not service.path.parent.exists()
    run("mount", "-o", "remount,bind,rw", "/var/tmp")
    site.next_operation().create("SshFile", inputs)
    assert service.activations() == ["one"]
