"""`reboot`. A lab machine shares its kernel, so a reboot is a new sshd and a new boot id."""

import uuid

import pytest
from lab import in_background, wait_until
from lab.hints import Hint


class Power:
    def __init__(self, site):
        self.machine, self.asked = site.machine, site.disk / "reboot"
        self._boot_id = site.disk / "boot_id"
        self._boot_id.write_text(str(uuid.uuid4()))
        self.machine.sandbox.run(
            "mount", "--bind", self._boot_id, "/proc/sys/kernel/random/boot_id"
        )
        self.machine.install("reboot", f"echo asked >>{self.asked}")

    def go_down(self):
        wait_until(self.asked.exists, "the reboot")
        self.asked.unlink()
        self.machine.sshd.stop()
        self._boot_id.write_text(str(uuid.uuid4()))


def test_it_finishes_when_the_host_is_ready_again(either_site):
    site, log, ready = either_site, either_site.disk / "log", either_site.disk / "ready"
    power = Power(site)
    ready.touch()
    inputs = {"reboot": "always", "until": {"command": f"test -e {ready}"}}
    running = in_background(lambda: site.stdout(f"echo ran | tee -a {log}", **inputs))
    power.go_down()
    ready.unlink()
    site.plugin.engine.wait_for("refused", "INFO")
    site.machine.sshd.start()
    site.plugin.engine.wait_for("`until.command` exited", "INFO")
    assert not running.done()
    ready.touch()
    assert running.result() == log.read_text() == "ran\n" and not power.asked.exists()
    assert site.stdout("echo next") == "next\n"


@pytest.mark.parametrize("sign", ["reboot-required", "reboot-needed", "needs-restarting"])
def test_if_required_asks_the_distribution(site, sign):
    power, command = Power(site), f"touch /run/{sign}"
    site.machine.install("needs-restarting", '[ "$1" != -r ] || [ ! -e /run/needs-restarting ]')
    site.command("true", reboot="if-required")
    assert not power.asked.exists()
    running = in_background(lambda: site.command(command, reboot="if-required"))
    power.go_down()
    site.machine.sshd.start()
    running.result()


def test_it_waits_for_the_work_of_other_resources(site):
    power, gate = Power(site), site.disk / "gate"
    work = f"echo working >&2; until [ -e {gate} ]; do sleep 0.1; done; test ! -e {power.asked}"
    other = in_background(lambda: site.command(work, "other"))
    site.plugin.engine.wait_for("working", "INFO")
    rebooting = in_background(lambda: site.command("true", reboot="always"))
    site.plugin.engine.wait_for("rebooting", "INFO")
    gate.touch()
    other.result()
    power.go_down()
    site.machine.sshd.start()
    rebooting.result()


def test_each_reason_for_no_reboot_is_named(site):
    power, log = Power(site), site.disk / "log"
    inputs = site.as_app(create=f"touch {log}", reboot="always")
    assert "`reboot`" in Hint("set `sudo: true` on this command").is_raised_by(
        site.command, **inputs
    )
    assert not log.exists()

    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    inputs["sudo"] = True
    site.machine.install("reboot", "echo Operation inhibited >&2; exit 1")
    message = Hint("make that command work for root").is_raised_by(site.command, **inputs)
    assert "Operation inhibited" in message and "`create` itself succeeded" in message

    site.machine.install("reboot", f"echo asked >>{power.asked}")
    hint = Hint("check that `reboot` works there")
    assert "same boot id" in hint.is_raised_by(site.command, **inputs | {"timeoutSeconds": 2})
    assert power.asked.read_text() == "asked\n"

    power.asked.unlink()
    running = in_background(lambda: site.command(**inputs))
    power.go_down()
    site.machine.sshd.start()
    running.result()
