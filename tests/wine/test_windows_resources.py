"""Commands, files and reads from the Windows build."""

import random

import pytest
from lab.relay import Relay
from lab.site import Site, read_tree, write_tree
from windows import windows_path

pytestmark = pytest.mark.wine


@pytest.fixture
def site(lab):
    site = Site(lab)
    site.add_programs("zstd")
    return site


def test_a_command_with_windows_line_ends_runs_and_a_read_sees_its_work(site):
    note = site.disk / "note"
    create = f'cat >{note}\r\necho "$WHO" >>{note}\r\necho done\r\n'
    inputs = {"stdin": "hello ", "environment": {"WHO": "Zoë"}, "delete": f"rm {note}"}
    command = site.command(create, **inputs)
    assert command.outputs["stdout"].value == "done\n"

    read = site.plugin.create("SshRead", site.inputs(path=note))
    assert read.outputs["content"].value == "hello Zoë\n"
    site.next_operation().delete(command)
    assert read_tree(site.disk) == {}


def test_a_folder_is_copied_repaired_and_removed(site, windows):
    tree = {"index.html": "one\r\n", "css/site.css": "body {}\n" * 5000, "Zoë's/empty": None}
    source, path = write_tree(windows.folder / "my site", tree | {"a.map": ""}), site.disk / "app"
    folder = site.folder(path, windows_path(source), exclude=["*.map"], activate="true")
    assert read_tree(path) == tree

    (path / "index.html").write_text("edited on the host")
    folder = site.change(site.next_operation().read(folder))
    assert read_tree(path) == tree
    site.next_operation().delete(folder)
    assert read_tree(site.disk) == {}


def test_a_large_file_is_resumed_and_then_gets_a_delta(lab, site, windows):
    source, path, relay = (
        windows.folder / "app.jar",
        site.disk / "app.jar",
        Relay(lab, site.machine),
    )
    content = random.Random(1).randbytes(6_000_000)
    source.write_bytes(content)
    connection = site.connection(host=relay.address)
    sent = relay.cut_in_turn(5_000_000)
    inputs = site.inputs(source=windows_path(source), path=path, connection=connection)
    file = site.plugin.create("SshFile", inputs)
    assert path.read_bytes() == content and sent() < 8_700_000

    source.write_bytes(b"new" + content)
    sent = relay.cut_in_turn()
    site.next_operation().update(file, file.inputs)
    assert path.read_bytes() == b"new" + content and sent() < 100_000
