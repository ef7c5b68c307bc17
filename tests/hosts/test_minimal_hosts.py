"""Hosts that lack programs, or parts of Linux."""

import pytest
from lab import PluginError, in_background, wait_until
from lab.hints import Hint
from lab.site import Site, mode, read_tree, write_tree

INSTALL_IT = Hint("install `{}` there, with a command")


def remove(site, *programs):
    """Returns a function that puts them back."""
    tools = site.machine.folder / "bin"
    moved = [(tools / name).rename(tools / f"{name}.off") for name in programs]
    return lambda: [each.rename(each.with_suffix("")) for each in moved]


@pytest.mark.parametrize("kind", ["gnu-sh", "gnu-bash"])
def test_one_file_needs_only_coreutils(lab, kind):
    site = Site(lab, kind)
    remove(site, "tar", "find", "xargs", "setsid")
    path, app = write_tree(site.disk, {"file": "theirs"}) / "file", site.machine.accounts.id("app")
    file = site.file(path, "one", owner="app", group="docker", mode="0640")
    assert (path.read_text(), path.stat().st_uid, mode(path)) == ("one", app, 0o640)
    assert site.plugin.read(file) == file

    for change in (["chown", "0"], ["chgrp", "0"], ["chmod", "600"], ["truncate", "-s1"]):
        site.machine.sandbox.run(*change, path)
        drifted = site.plugin.read(file)
        assert site.plugin.diff(drifted, file.inputs).diffs, change
        file = site.change(drifted)
        assert site.plugin.read(file) == file
    with pytest.raises(PluginError, match='`owner` is "nobody-here", which the host does not know'):
        site.change(file, owner="nobody-here")
    site.plugin.delete(site.file(site.disk / "new/empty", "", "other"))
    assert read_tree(site.disk) == {"file": "one"}


@pytest.mark.parametrize("kind", ["gnu-sh", "gnu-bash"])
@pytest.mark.parametrize("program", ["tar", "chown", "sync"])
def test_a_missing_program_is_named(lab, source, kind, program):
    site, tree = Site(lab, kind), {"a": "1", "b": "2"}
    put_back = remove(site, program, "find")
    copy = {"path": site.disk, "source": write_tree(source, tree), "owner": "app"}
    assert f"it has no `{program}`" in INSTALL_IT.is_raised_by(site.folder, **copy)
    assert read_tree(site.disk) == {}
    put_back()
    site.folder(**copy)
    assert read_tree(site.disk) == tree


def test_a_refresh_names_a_missing_program_and_reports_no_drift(lab, source):
    site = Site(lab)
    (source / "link").symlink_to("target")
    folder = site.folder(site.disk, source)
    remove(site, "readlink")
    assert "it has no `readlink`" in INSTALL_IT.is_raised_by(site.plugin.read, folder)


def test_esxi_has_neither_proc_nor_dev_fd(lab, source):
    site, gate = Site(lab, "esxi"), lab.folder("gate") / "open"
    site.hide_proc()
    assert site.stdout("ls /proc; cat", stdin="fed") == "fed"
    folder = site.folder(site.disk / "app", write_tree(source, {"a": "1", "b/c": "2"}))
    assert read_tree(site.disk / "app") == read_tree(source) and site.plugin.read(folder) == folder
    site.plugin.delete(folder)

    running = in_background(lambda: site.command(f"touch {gate}; env sleep 1234; true"))
    wait_until(gate.exists, "the command to start")
    site.plugin.cancel()
    assert "cancelled" in str(running.exception())
    wait_until(lambda: "sleep 1234" not in site.processes(), "the command to end")
    assert read_tree(site.disk) == {}
