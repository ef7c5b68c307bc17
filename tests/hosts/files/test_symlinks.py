"""No symlink, local or on the host, makes us read, write or delete outside of what was named."""

import shutil
from pathlib import Path

import pytest
from lab import PluginError
from lab.hints import Hint
from lab.site import mode, read_tree, write_tree

OUTSIDE = {"file": "precious", "sub/file": "precious"}


@pytest.fixture
def outside(lab):
    folder = write_tree(lab.folder("outside"), OUTSIDE)
    yield folder
    assert read_tree(folder) == OUTSIDE
    assert {(each.owner(), mode(each)) for each in folder.rglob("*")} == {
        ("root", 0o644),
        ("root", 0o755),
    }


def swap(path, target):
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    path.symlink_to(target)


def test_local_links_are_copied_as_links(either_site, source, outside):
    site, path = either_site, either_site.disk / "app"
    tree = {"folder": outside, "file": outside / "file", "up": Path("../.."), "loop": Path("loop")}
    folder = site.folder(path, write_tree(source, tree), owner="app", mode="0600")
    assert read_tree(path) == tree
    (source / "folder").unlink()
    write_tree(source, {"folder/file": "ours", "folder/sub/file": "ours"})
    site.plugin.delete(site.change(folder, owner="root", mode="0666"))
    assert read_tree(site.disk) == {}


def test_links_on_the_host_are_replaced_and_not_followed(either_site, source, outside):
    site, tree = either_site, {"file": "ours", "folder/file": "ours", "to-folder": "ours"}
    links = {"file": outside / "file", "folder": outside, "to-folder": outside}
    write_tree(site.disk, links | {"single": outside / "file", "single-to-folder": outside})
    site.folder(site.disk, write_tree(source, tree), owner="app")
    for name in ("single", "single-to-folder"):
        site.file(site.disk / name, "ours")
    assert read_tree(site.disk) == tree | {"single": "ours", "single-to-folder": "ours"}


@pytest.mark.parametrize("swapped", ["app/sub/file", "app/sub", "app"])
def test_a_link_that_comes_later_leads_no_delete_or_repair_outside(
    either_site, source, outside, swapped
):
    site, path = either_site, either_site.disk / "app"
    folder = site.folder(path, write_tree(source, OUTSIDE), owner="app")
    swap(site.disk / swapped, outside / Path(swapped).relative_to("app"))
    drifted = site.plugin.read(folder)
    assert site.plugin.diff(drifted, folder.inputs).diffs
    site.plugin.delete(folder)
    if swapped == "app":
        hint = Hint("if its target is the folder that you mean, set `path` to {}")
        assert hint.is_raised_by(site.change, drifted).endswith(str(outside))
    else:
        site.change(folder, mode="0600")
        assert read_tree(path) == OUTSIDE


def test_a_link_that_comes_during_the_copy_stops_it(site, source, outside):
    path = site.disk / "app"
    folder = site.folder(path, write_tree(source, {"sub/file": "1", "other": "1"}))
    (source / "sub/file").unlink()
    write_tree(source, {"other": "2", "more": "2"})
    site.machine.install("tar", f'/bin/tar "$@"; rm -r {path}/sub; ln -s {outside} {path}/sub')
    with pytest.raises(PluginError, match="sub is no longer a real folder"):
        site.change(folder)


def test_a_link_above_the_path_is_followed(site, source):
    write_tree(site.disk, {"one": None, "two": None, "current": Path("one")})
    hint = Hint("if its target is the folder that you mean")
    real = hint.is_raised_by(site.folder, site.disk / "current", source).split()[-1]
    site.folder(real, source)

    file = site.file(site.disk / "current/file")
    (site.disk / "current").unlink()
    write_tree(site.disk, {"current": Path("two")})
    site.change(site.plugin.read(file))
    assert read_tree(site.disk) == {"one": None, "two/file": "text", "current": Path("two")}
