"""A `reboot` that cannot happen. The guest's tests have those that do."""

from lab.hints import Hint


def test_each_reason_for_no_reboot_is_named_and_the_command_runs_once(site):
    log = site.disk / "log"
    inputs = site.as_app(create=f"echo ran >>{log}", reboot="always")
    assert "`reboot`" in Hint("set `sudo: true` on this command").is_raised_by(
        site.command, **inputs
    )
    assert not log.exists()

    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    inputs["sudo"] = True
    site.machine.install("reboot", "echo There is no init >&2; exit 1")
    message = Hint("make that command work for root").is_raised_by(site.command, **inputs)
    assert "There is no init" in message and "`create` itself succeeded" in message

    site.machine.install("reboot", f"echo asked >>{log}")
    hint = Hint("check that `reboot` works there")
    assert "same boot id" in hint.is_raised_by(site.command, **inputs | {"timeoutSeconds": 3})
    site.command(**inputs | {"reboot": "if-required"})
    assert log.read_text() == "ran\nasked\n"


def test_an_older_dnf_is_asked_without_its_mirror_if_that_is_down(site):
    failing = "echo 'Error: Failed to download metadata for repo' >&2; exit 1"
    site.machine.install("dnf", f'[ "$1" = "--disablerepo=*" ] || {{ {failing}; }}')
    site.machine.install("reboot", "exit 1")
    site.command("true", reboot="if-required")
    assert site.plugin.engine.messages("WARNING") == ""
