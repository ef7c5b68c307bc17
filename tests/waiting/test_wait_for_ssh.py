"""The waitForSsh function, called on the plugin directly."""

import re

import pytest
from lab import CloudInit, PluginError, in_background, wait_until


def test_it_describes_the_host_it_reached(machine, plugin):
    result = plugin.wait_for_ssh(machine.connection(user=None), until={"command": "whoami"})
    assert result.pop("elapsedSeconds") >= 0
    assert "OpenSSH" in result.pop("serverVersion")
    assert result.pop("stdout").strip() == "root"
    assert result == {
        "ready": True,
        "host": machine.address,
        "port": machine.port,
        "user": "root",
        "attempts": 1,
        "hostKey": machine.host_key.public,
        "hostKeyFingerprint": machine.host_key.fingerprint,
    }


def test_every_call_logs_in_afresh(machine, plugin):
    for _ in range(2):
        plugin.wait_for_ssh(machine.connection())
    assert machine.sshd.logins() == 2


def test_it_shows_why_it_waits_for_a_late_sshd(lab, plugin):
    machine = lab.machine(sshd=False)
    wait = in_background(lambda: plugin.wait_for_ssh(machine.connection()))
    plugin.engine.wait_for("refused", "INFO")
    machine.sshd.start()
    assert wait.result()["attempts"] > 1
    assert all(each.ephemeral for each in plugin.engine.entries if each.severity == "INFO")


def test_a_key_that_comes_late_is_reported_and_tried_again(machine, plugin):
    machine.accounts.authorize()
    wait = in_background(lambda: plugin.wait_for_ssh(machine.connection()))
    plugin.engine.wait_for("(login)", "INFO")
    machine.accounts.authorize(machine.key)
    assert wait.result()["ready"]


def test_a_timeout_names_the_host_the_cause_and_a_way_out(lab, plugin):
    machine = lab.machine(sshd=False)
    with pytest.raises(PluginError) as error:
        plugin.wait_for_ssh(machine.connection(), timeoutSeconds=1)
    for expected in (machine.address, "refused", "hint:"):
        assert expected in str(error.value)


def test_a_timeout_of_zero_is_one_attempt(machine, plugin):
    assert plugin.wait_for_ssh(machine.connection(), timeoutSeconds=0)["ready"]
    with pytest.raises(PluginError):
        plugin.wait_for_ssh(machine.connection(), timeoutSeconds=0, until={"command": "false"})
    assert machine.sshd.connections() == 2


def test_a_preview_warns_instead_of_failing(lab, plugin):
    machine = lab.machine(sshd=False)
    # With the default of 600 s, only the preview's own limit can end this call.
    args = {"connection": machine.connection()}
    result = plugin.invoke("waitForSsh", args, preview=True)
    assert (result["ready"], result["host"]) == (False, machine.address)
    assert "hostKey" not in result
    plugin.engine.wait_for(machine.address, "WARNING")

    machine.sshd.start()
    assert plugin.invoke("waitForSsh", args, preview=True)["ready"]


def test_cancel_ends_a_wait(lab, plugin):
    machine = lab.machine(sshd=False)
    wait = in_background(lambda: plugin.wait_for_ssh(machine.connection()))
    plugin.engine.wait_for("refused")
    plugin.cancel()
    assert re.search("cancel", str(wait.exception(timeout=2)), re.IGNORECASE)


def test_keys_may_be_in_snake_case_as_python_sends_them(machine, plugin):
    cloud_init = CloudInit(machine)
    cloud_init.run()
    connection = machine.connection(
        privateKey=None, private_key=machine.key.private, host_key=machine.host_key.public
    )
    with pytest.raises(PluginError, match="cloud-init is still running"):
        plugin.wait_for_ssh(connection, timeout_seconds=0, until={"cloud_init": True})


@pytest.mark.parametrize("form", ["public", "fingerprint"])
def test_a_given_host_key_is_demanded(lab, machine, plugin, form):
    other = lab.new_key()
    with pytest.raises(PluginError) as error:
        plugin.wait_for_ssh(machine.connection(hostKey=getattr(other, form)), timeoutSeconds=0)
    assert other.fingerprint in str(error.value)
    assert machine.host_key.fingerprint in str(error.value)
    assert "publickey" not in machine.sshd.log(), "no credentials were sent"

    pinned = machine.connection(hostKey=getattr(machine.host_key, form))
    assert plugin.wait_for_ssh(pinned)["ready"]


def test_a_failing_command_is_repeated_on_one_login(machine, plugin):
    command = "echo >> tries; test $(wc -l < tries) -ge 3 && echo third"
    result = plugin.wait_for_ssh(machine.connection(), until={"command": command}, pollSeconds=0.1)
    assert result["stdout"].strip() == "third"
    assert machine.sshd.logins() == 1


def test_a_command_that_never_passes_shows_its_status_and_stderr(machine, plugin):
    until = {"command": "echo disk $((3 + 4)) is full >&2; exit $((40 + 2))"}
    with pytest.raises(PluginError, match=r"\b42\b") as error:
        plugin.wait_for_ssh(machine.connection(), until=until, timeoutSeconds=0)
    assert "disk 7 is full" in str(error.value)


def test_a_command_cut_off_by_a_reboot_has_not_passed(machine, plugin):
    until = {"command": "test -e started && echo again || { touch started; sleep 1000; }"}
    wait = in_background(lambda: plugin.wait_for_ssh(machine.connection(), until=until))
    wait_until((machine.accounts.home() / "started").exists, "the command to start")
    machine.sshd.restart()
    assert wait.result()["stdout"].strip() == "again"


def test_checks_pass_in_order_cloud_init_docker_command(machine, plugin):
    home = machine.accounts.home()
    cloud_init = CloudInit(machine)
    cloud_init.run()
    machine.install("docker", "touch ~/docker-asked; exit 1")
    until = {"cloudInit": True, "docker": True, "command": "touch command-ran"}
    wait = in_background(lambda: plugin.wait_for_ssh(machine.connection(), until=until))

    plugin.engine.wait_for("cloud-init is still running")
    assert not (home / "docker-asked").exists()
    cloud_init.finish()
    wait_until((home / "docker-asked").exists, "the Docker check")
    assert not (home / "command-ran").exists()
    (machine.folder / "bin/docker").unlink()
    machine.docker.start()
    assert wait.result()["ready"]
    assert (home / "command-ran").exists()


def test_joining_the_docker_group_is_noticed_by_a_new_login(lab, plugin):
    machine = lab.machine(docker=True)
    machine.accounts.add("deploy", keys=[lab.key])
    connection = machine.connection(user="deploy")
    wait = in_background(lambda: plugin.wait_for_ssh(connection, until={"docker": True}))
    plugin.engine.wait_for("permission denied")
    machine.accounts.join_docker_group("deploy")
    assert wait.result()["ready"]
    assert machine.sshd.logins() >= 2
