"""`reboot`, with real systemd, logind and dnf."""

import pytest
from lab import in_background
from lab.hints import Hint

CANNOT_TELL = Hint("install `unattended-upgrades` there")
# systemd-nspawn lays an id of its own over the kernel's. Docker does not.
KEEP_THE_BOOT_ID = "umount /proc/sys/kernel/random/boot_id"
DEAD_MIRROR = "[gone]\nbaseurl=file:///no/such/mirror\nskip_if_unavailable=false"
KERNEL = """Name: kernel
Version: 99
Release: 1
Summary: A package by whose name dnf goes
License: none
%description
%files"""


def command(guest, plugin, create="true", name="it", **inputs):
    inputs = guest.inputs(create=create, sudo=True) | inputs
    return plugin.create("SshCommand", inputs, name=name).outputs["stdout"].value


def boots(guest):
    return int(guest.run("grep -c booted /var/boots"))


@pytest.fixture
def guest(guest):
    guest.user_data = {"bootcmd": ["echo booted >>/var/boots"]}
    return guest


def test_it_follows_other_work_and_ends_when_the_host_is_ready_again(guest, plugin):
    guest.boot().run("touch /run/ready")
    work = "echo working >&2; until [ -e /open ]; do sleep 0.1; done; sleep 1; cat /var/boots"
    other = in_background(lambda: command(guest, plugin, work, "other"))
    plugin.engine.wait_for("working", "INFO")
    inputs = {"reboot": "always", "until": {"command": "test -e /run/ready"}}
    running = in_background(lambda: command(guest, plugin, "echo ran | tee -a /var/ran", **inputs))
    plugin.engine.wait_for("rebooting", "INFO")
    guest.run("touch /open")
    assert other.result() == "booted\n"
    plugin.engine.wait_for("`until.command` exited", "INFO")
    assert not running.done()
    guest.run("touch /run/ready")
    assert running.result() == guest.run("cat /var/ran") == "ran\n"
    assert boots(guest) == 2


def test_it_waits_for_an_inhibitor_and_names_it(lab, guest, plugin):
    guest.boot().run("apt-get update; echo 'DPkg::Post-Invoke {\"sh /wait\";};' >/etc/apt/apt.conf")
    guest.run("echo 'until [ -e /open ]; do sleep 0.1; done' >/wait")
    guest.run("systemd-run apt-get install -y hello")
    guest.wait_for("systemd-inhibit --list | grep APT")
    inputs = {"create": "echo ran | tee -a /var/ran", "reboot": "always"}
    hint = Hint("run Pulumi again once that has ended")
    message = hint.is_raised_by(command, guest, plugin, **inputs, timeoutSeconds=6)
    assert "within 6 s" in message and "APT is installing or removing packages" in message

    plugin.close()
    plugin = lab.plugin()
    running = in_background(lambda: command(guest, plugin, **inputs))
    plugin.engine.wait_for("the reboot waits for APT", "INFO")
    guest.run("touch /open")
    assert running.result() == guest.run("cat /var/ran") == "ran\n"
    assert (boots(guest), guest.run("dpkg --audit; hello")) == (2, "Hello, world!\n")


def test_a_container_that_keeps_its_boot_id(guest, plugin):
    guest.user_data["bootcmd"].append(KEEP_THE_BOOT_ID)
    before = guest.boot().boot_id()
    command(guest, plugin, reboot="always")
    assert (boots(guest), guest.boot_id()) == (2, before)


def test_if_required_reboots_only_on_a_real_yes(lab, guest):
    guest.write("/kernel.spec", KERNEL)
    guest.write("/etc/yum.repos.d/gone.repo", DEAD_MIRROR)
    guest.boot()

    def warnings_after(create):
        plugin = lab.plugin()
        command(guest, plugin, create, reboot="if-required")
        plugin.close()
        return plugin.engine.messages("WARNING")

    assert "cannot tell" in CANNOT_TELL.is_in(warnings_after("true"))
    assert warnings_after("apt-get update && apt-get install -y dnf dnf-plugins-core rpm") == ""
    said = warnings_after("cd /etc/dnf; cp dnf.conf good; echo '[broken' >dnf.conf")
    assert guest.ssh("dnf needs-restarting -r").returncode == 1
    assert "Config error" in CANNOT_TELL.is_in(said) and boots(guest) == 1
    guest.run("mv /etc/dnf/good /etc/dnf/dnf.conf")

    installing = "rpmbuild -bb /kernel.spec && rpm -i ~/rpmbuild/RPMS/*/kernel-*.rpm"
    assert warnings_after(installing) == ""
    assert boots(guest) == 2
    for number, flag in enumerate(["reboot-required", "reboot-needed"], 3):
        warnings_after(f"rpm -e kernel; touch /run/{flag}")
        assert boots(guest) == number


def test_the_next_up_repeats_neither_the_command_nor_a_reboot_that_has_happened(lab, guest):
    guest.boot().run("touch /run/ready")
    inputs = {"create": "echo ran | tee -a /var/ran", "reboot": "always"}
    inputs["until"] = {"command": "test -e /run/ready"}
    plugin = lab.plugin()
    running = in_background(lambda: command(guest, plugin, **inputs))
    plugin.engine.wait_for("`until.command` exited", "INFO")
    plugin.cancel()
    assert "the next `up` goes on" in str(running.exception())
    plugin.close()
    guest.run("touch /run/ready")
    assert command(guest, lab.plugin(), **inputs) == guest.run("cat /var/ran") == "ran\n"
    assert boots(guest) == 2
