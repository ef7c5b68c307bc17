"""What is repeated, how often, and what a wait leaves behind."""

import socket

import pytest
from lab import PluginError, in_background, wait_until


@pytest.mark.parametrize(("stderr", "gap"), [("Connection refused", 1), ("Permission denied", 6)])
def test_a_failing_proxy_command_is_paced(lab, workstation, plugin, target, stderr, gap):
    runs = lab.folder("marks") / "runs"
    runs.touch()
    command = f"sh -c 'cat /proc/uptime >>{runs}; echo {stderr} >&2; exit 255'"
    connection = workstation.using(target.connection(proxyCommand=command))
    wait = in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=120))
    count = 1 + 6 // gap
    wait_until(lambda: runs.read_text().count("\n") >= count, f"{count} runs")
    plugin.cancel()
    assert wait.exception()
    starts = [float(line.split()[0]) for line in runs.read_text().splitlines()]
    # Half of it, since load can delay the first run's clock reading.
    assert starts[count - 1] - starts[0] > gap * (count - 1) / 2


def test_a_login_does_not_wait_for_one_that_was_rejected(lab, workstation, plugin, target):
    wrong = workstation.using(target.connection(privateKey=lab.new_key().private))
    # With this cadence, waiting behind the rejected login would outlast the timeout below.
    rejected = in_background(lambda: plugin.wait_for_ssh(wrong, pollSeconds=100))
    plugin.engine.wait_for("accepted none of our keys")
    right = workstation.using(target.connection())
    assert plugin.wait_for_ssh(right, pollSeconds=100, timeoutSeconds=30)["attempts"] == 1
    assert not rejected.done()


def test_a_timeout_during_a_slow_check_reports_its_last_failure(lab, workstation, target):
    ran = lab.folder("marks") / "ran"
    command = f"test -e {ran} && sleep 100; touch {ran}; echo No database yet. >&2; exit 3"
    message = workstation.failure(target.connection(), until={"command": command}, timeoutSeconds=6)
    assert "exited with status 3" in message.splitlines()[0]
    assert "No database yet." in message


def sleepers(machine):
    return machine.sandbox.run("busybox", "ps", "-o", "args").count("sleep 1234")


@pytest.mark.parametrize("end", ["timeout", "close"])
def test_roots_until_command_is_ended(workstation, plugin, machine, end):
    inputs = {"until": {"command": "sleep 1234; true"}}
    inputs["timeoutSeconds"] = 5 if end == "timeout" else 120
    connection = workstation.using(machine.connection())
    wait = in_background(lambda: plugin.wait_for_ssh(connection, **inputs))
    wait_until(lambda: sleepers(machine), "the command to start")
    if end == "close":
        plugin.close()
    assert isinstance(wait.exception(), PluginError)
    wait_until(lambda: not sleepers(machine), "the command to end", timeout=20)


def test_roots_stdio_command_is_ended(lab, workstation, machine):
    stdio = {"command": "echo started; sleep 1234; true"}
    tunnel = lab.tunnel(workstation.using(machine.connection()), stdio=stdio)
    wait_until(lambda: not sleepers(machine), "the check's command to end", timeout=20)
    with socket.create_connection(tunnel.local_address, timeout=60) as client:
        assert client.recv(100) == b"started\n"
        assert sleepers(machine)
        tunnel.plugin.close()
        wait_until(lambda: not sleepers(machine), "the client's command to end", timeout=20)
