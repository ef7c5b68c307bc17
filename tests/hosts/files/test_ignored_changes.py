"""`ignoreChanges` leaves the host's files as they are."""

import shutil
from dataclasses import replace

import pytest
from lab.rights import STRANGER, put, rights
from lab.site import changed, write_tree


@pytest.mark.parametrize("kind", ["content", "source", "folder"])
@pytest.mark.kinds_take_turns
def test_ignored_content_stays_as_the_host_has_it(site, source, kind):
    local, path = write_tree(source, {"file": "seed"}) / "file", site.disk / "app/file"
    inputs = {
        "content": site.inputs(path=path, content="seed"),
        "source": site.inputs(path=path, source=local),
        "folder": site.inputs(path=path.parent, source=source),
    }[kind]
    old = site.plugin.create("SshDirectory" if kind == "folder" else "SshFile", inputs)
    ignoring = {"ignoreChanges": ["content" if kind == "content" else "source"]}
    path.write_text("edited there")
    local.write_text("edited here")
    old = site.plugin.read(old)
    assert (
        site.plugin.diff(old, inputs).diffs and not site.plugin.diff(old, inputs, **ignoring).diffs
    )

    path.chmod(0o666)
    old = site.plugin.read(old)
    assert site.plugin.diff(old, inputs, **ignoring).diffs == ["mode"]
    owned = changed(old, owner="app")
    foreseen = site.plugin.update(old, owned, preview=True, **ignoring).outputs["digest"]
    new = site.plugin.update(old, owned, **ignoring)
    assert foreseen == new.outputs["digest"] == old.outputs["digest"]
    assert rights(path)[::2] == (site.machine.accounts.id("app"), 0o644)
    assert path.read_text() == "edited there"
    assert not site.plugin.diff(new, owned, **ignoring).diffs

    spelled = changed(new, path=owned["path"].replace("/app", "//app"))
    site.plugin.update(new, spelled, **ignoring)
    assert path.read_text() == "edited there"

    expected = "seed" if kind == "content" else "edited here"
    site.change(new)
    assert path.read_text() == expected
    shutil.rmtree(path.parent)
    on_first = replace(new, inputs=owned | {"machine": "vm-1"})
    site.plugin.update(on_first, owned | {"machine": "vm-2"}, **ignoring)
    assert path.read_text() == expected


@pytest.mark.kinds_take_turns
def test_an_ignored_mode_and_owner_stay_as_the_host_has_them(site):
    path, ignoring = site.disk / "file", {"ignoreChanges": ["mode", "owner"]}
    old = site.file(path)
    put(path, 0o600, STRANGER, text="text")
    old = site.plugin.read(old)
    assert not site.plugin.diff(old, old.inputs, **ignoring).diffs
    site.plugin.update(old, changed(old, content="new"), **ignoring)
    assert (rights(path)[:3], path.read_text()) == ((STRANGER, 0, 0o600), "new")
