"""What the engine sends for inputs that have not changed, or whose changes are ignored."""

import pytest
from lab.site import read_tree, write_tree

pytestmark = pytest.mark.cli


def test_an_asset_in_triggers_counts_by_its_hash(lab):
    machine, log = lab.machine(), lab.folder("disk") / "log"
    stack, triggers = lab.stack("tests/programs/remote"), [{"asset": "app/a"}, {"archive": "app"}]
    write_tree(stack.project / "app", {"a": "1"})
    command = {"type": "SshCommand", "create": f"echo ran >>{log}", "triggers": triggers}
    ready = {"type": "SshReady", "triggers": triggers}
    resources = {"command": command, "ready": ready}
    stack.settings = {"connection": machine.connection(), "resources": resources}
    stack.run("up", "--skip-preview")

    write_tree(stack.project / "app", {"b": "new"})
    stack.run("up", "--skip-preview")
    assert log.read_text() == "ran\n" * 2

    machine.sshd.host_keys = [lab.new_key()]
    machine.sshd.restart()
    command["delete"], ready["until"] = "true", {"command": "true"}
    failed = stack.run("up", "--skip-preview", "--continue-on-error", fails=True)
    assert failed.changes("ssh:") == {("update", "command"), ("update", "ready")}
    refused = {each["urn"] for each in failed.messages() if "recorded in state" in each["message"]}
    assert refused == {stack.urn("ssh:index:SshReady", "ready")} and log.read_text() == "ran\n" * 2


def test_ignored_files_stay_as_the_host_has_them(lab):
    machine, disk, stack = lab.machine(), lab.folder("disk"), lab.stack("tests/programs/remote")
    write_tree(stack.project / "site", {"page": "seed"})
    resources = {
        name: {
            "type": kind,
            "path": f"{disk}/{name}",
            name: seed,
            "options": {"ignoreChanges": [name]},
        }
        for kind, name, seed in [("SshFile", "content", "seed"), ("SshDirectory", "source", "site")]
    }
    stack.settings = {"connection": machine.connection(), "resources": resources}
    stack.run("up", "--skip-preview")

    edited = dict.fromkeys(["content", "source/page"], "edited")
    write_tree(disk, edited)
    write_tree(stack.project / "site", {"page": "new", "more": "new"})
    resources["content"]["mode"] = "0600"
    stack.run("up", "--skip-preview", "--refresh")
    assert read_tree(disk) == edited and (disk / "content").stat().st_mode & 0o777 == 0o600
    stack.run("preview", "--expect-no-changes")
