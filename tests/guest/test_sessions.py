"""A command outlives its login, under real systemd and logind."""

import pytest
from lab import in_background
from lab.hints import Hint

WORK = "echo ran >>/tmp/it.ran; echo working >&2; until [ -e /open ]; do sleep 0.1; done; echo done"
KILLING = "[Login]\nKillUserProcesses=yes\nKillExcludeUsers=\nUserStopDelaySec=0"
END_EVERY_LOGIN = "systemd-run --quiet sh -c 'sleep 0.3; pkill -x sshd-session'"


def start(guest, plugin, user="deploy", **inputs):
    inputs = guest.inputs(user, create=WORK, **inputs)
    running = in_background(lambda: plugin.create("SshCommand", inputs))
    plugin.engine.wait_for("working", "INFO")
    return running


def finish(guest, running):
    guest.run("touch /open")
    assert running.result().outputs["stdout"].value == "done\n"
    assert guest.run("cat /tmp/it.ran; rm /tmp/it.ran /open") == "ran\n"


def lose_the_login(guest, plugin, user="deploy"):
    """Until logind has ended the session, as when a runner dies."""
    plugin.kill()
    guest.wait_for(f"! loginctl list-sessions | grep ' {user} .* user '")


def test_a_restart_of_sshd_and_of_the_network(guest, plugin):
    running = start(guest.boot(), plugin, sudo=True)
    guest.run("systemctl restart ssh")
    guest.run(END_EVERY_LOGIN)
    plugin.engine.wait_for("logging in again", "INFO")
    flapping = "ip address flush wire; ip link set wire down; pkill -x sshd-session; sleep 2"
    guest.run(
        f"systemd-run sh -c 'sleep 0.3; {flapping}; systemctl restart systemd-networkd; >/up'"
    )
    guest.wait_for("test -e /up")
    finish(guest, running)


@pytest.fixture
def killing(guest):
    guest.write("/etc/systemd/logind.conf.d/kill.conf", KILLING)
    return guest.boot()


def test_kill_user_processes_spares_a_command_under_sudo(lab, killing, plugin):
    start(killing, plugin, sudo=True)
    lose_the_login(killing, plugin)
    finish(killing, start(killing, lab.plugin(), sudo=True))


def test_kill_user_processes_is_named_and_spares_a_user_who_lingers(lab, killing, plugin):
    start(killing, plugin)
    lose_the_login(killing, plugin)
    killing.wait_for("! pgrep -u deploy")
    inputs = killing.inputs(create=WORK)
    message = Hint("loginctl enable-linger {}").is_raised_by(
        (plugin := lab.plugin()).create, "SshCommand", inputs
    )
    assert "was cut short" in message and "KillUserProcesses=yes" in message
    plugin.close()

    killing.run("rm /tmp/it.ran; loginctl enable-linger deploy")
    start(killing, plugin := lab.plugin())
    lose_the_login(killing, plugin)
    finish(killing, start(killing, lab.plugin()))


def test_someone_elses_reboot_is_not_taken_for_the_commands_own_failure(killing, plugin):
    running = start(killing, plugin)
    killing.ssh("reboot")
    assert "`create` was cut short" in Hint("if the command is safe to repeat").is_in(
        str(running.exception())
    )
