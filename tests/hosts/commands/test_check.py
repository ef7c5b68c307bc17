"""`check`, with which a refresh sees that a command's work is gone."""

import pytest
from lab.site import changed


def test_a_failed_check_has_the_next_up_run_the_command_again(site):
    made, log = site.disk / "made", site.disk / "log"
    inputs = {"check": 'echo missing >&2; test -e "$NAME"', "environment": {"NAME": "made"}}
    command = site.command(f"touch made; echo create >>{log}", directory=site.disk, **inputs)

    def changes(old, **edits):
        return list(site.plugin.diff(old, changed(old, **edits)).diffs)

    assert site.plugin.read(command).outputs == command.outputs
    made.unlink()
    assert changes(command) == []
    failed = site.plugin.read(command)
    assert "`check` exited with status 1\n  stderr: missing" in site.plugin.engine.messages("INFO")
    assert changes(failed) == ["create"]
    site.change(failed, check=None)
    assert log.read_text() == "create\n"

    assert changes(site.change(failed)) == []
    assert log.read_text() == "create\n" * 2
    assert changes(site.plugin.read(failed)) == []
    site.change(command, check="false")
    assert log.read_text() == "create\n" * 2


@pytest.mark.kinds_take_turns
def test_a_host_that_is_down_fails_no_check(site):
    command = site.command("true", check="true", timeoutSeconds=1)
    site.machine.sshd.stop()
    assert site.next_operation().read(command).outputs == command.outputs
