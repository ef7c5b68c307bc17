"""State and memory stay small. Their exact figures, and times, are in the benchmark."""

import os

import pytest
from lab.site import Site, read_tree, write_tree
from lab.usage import memory_mib


@pytest.mark.kinds_take_turns
def test_many_files_take_little_state_and_memory(site, source):
    names = (f"assets/{n % 200}/chunk-{n * 2654435761 % 2**32:08x}.js" for n in range(20_000))
    write_tree(source, {name: name for name in names})
    folder = site.folder(site.disk / "app", source)
    assert len(str(folder.outputs)) < 50 * 20_000
    assert site.plugin.read(folder) == folder and read_tree(site.disk / "app") == read_tree(source)
    site.plugin.delete(site.change(folder, mode="0600"))
    assert memory_mib(site.plugin, "VmHWM") < 100 and read_tree(site.disk) == {}


def test_a_file_is_not_held_in_memory(lab, source):
    site = Site(lab)  # The plugin's memory does not depend on the kind of host.
    big = write_tree(source, {"big": "start"}) / "big"
    os.truncate(big, 300 << 20)
    file = site.plugin.create("SshFile", site.inputs(path=site.disk / "big", source=big))
    assert site.plugin.read(file) == file and memory_mib(site.plugin, "VmHWM") < 100
