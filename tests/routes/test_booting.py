"""What a host looks like on its way up. Each wait must say why it waits, and get in afterwards."""

import pytest
from lab import in_background, wait_until
from lab.listener import reset, says
from lab.relay import Relay

HTTP = b"HTTP/1.1 400 Bad Request\r\nServer: balancer\r\n\r\n"


@pytest.mark.parametrize(
    ("handler", "quoted"),
    [
        pytest.param(says(), "(banner)", id="silent"),
        pytest.param(says(b"SSH-2.0-Stalling_1.0\r\n"), "Stalling_1.0", id="stalls"),
        pytest.param(reset, "before the SSH version line", id="resets"),
        pytest.param(says(then_closes=True), "closed", id="closes"),
        pytest.param(says(HTTP, then_closes=True), "400 Bad Request", id="http"),
    ],
)
def test_a_bad_answer_is_quoted_and_retried(lab, workstation, plugin, target, handler, quoted):
    relay = Relay(lab, target)
    relay.answer(handler)
    connection = workstation.using(relay.connection(perDialTimeout=2))
    wait = in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=60))
    # Sooner than the default `perDialTimeout` would end the first.
    wait_until(lambda: relay.connections() >= 2, "a second attempt", timeout=14)
    wait_until(lambda: quoted in plugin.engine.messages(), f"{quoted!r} in the log", timeout=14)
    relay.forward()
    assert wait.result()["attempts"] >= 2
    wait_until(lambda: not relay.open_connections(), "every attempt to be closed")


@pytest.mark.parametrize(("state", "reason"), [("refuse", "refused"), ("drop", "nothing answered")])
def test_a_port_that_opens_late_is_found(lab, workstation, plugin, target, state, reason):
    relay = Relay(lab, target)
    getattr(relay, state)()
    connection = workstation.using(relay.connection())
    wait = in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=60))
    plugin.engine.wait_for(reason, "INFO")
    relay.forward()
    assert wait.result()["ready"]


def test_a_system_that_is_booting_says_so_and_is_retried(lab, workstation, plugin):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    machine.accounts.add("deploy", keys=[lab.key])
    nologin = machine.sandbox.path("/run/nologin")
    nologin.write_text(
        "System is booting up. Unprivileged users are not permitted to log in yet.\n"
    )
    pam = machine.folder / "etc/pam.d/sshd"
    pam.write_text("account required pam_nologin.so file=/run/nologin\n" + pam.read_text())

    connection = workstation.using(machine.connection(user="deploy"))
    wait = in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=60))
    plugin.engine.wait_for("still booting", "INFO")
    nologin.unlink()
    assert wait.result()["attempts"] >= 2
    assert "System is booting up" in plugin.engine.messages()


def test_a_reboot_during_the_command_is_not_readiness(lab, workstation, plugin, target):
    relay = Relay(lab, target)
    started = lab.folder("marks") / "started"
    until = {"command": f"test -e {started} && echo again || {{ touch {started}; sleep 30; }}"}
    connection = workstation.using(relay.connection())
    wait = in_background(lambda: plugin.wait_for_ssh(connection, until=until, timeoutSeconds=60))
    wait_until(started.exists, "the command to start", timeout=20)
    relay.refuse()
    relay.cut()
    plugin.engine.wait_for("refused")
    relay.forward()
    assert wait.result()["stdout"] == "again\n"


def test_only_a_later_login_may_use_docker(workstation, plugin, docker_host):
    user = f"deploy-{workstation.client}"
    docker_host.accounts.add(user, keys=[docker_host.key])
    connection = workstation.using(docker_host.connection(user=user))
    inputs = {"until": {"docker": True}, "timeoutSeconds": 60}
    wait = in_background(lambda: plugin.wait_for_ssh(connection, **inputs))
    plugin.engine.wait_for("may not use Docker")
    docker_host.accounts.join_docker_group(user)
    assert wait.result()["ready"]


@pytest.mark.cli
@pytest.mark.long
def test_a_whole_up_gets_through_a_connection_limiter(lab, builtin, stack):
    machine = lab.machine(sshd=False, docker=True)
    relay = Relay(lab, machine)
    relay.limit(connections=6, seconds=30)
    stack.settings["machine"] = {"address": relay.address, "port": relay.port}
    stack.settings["tunnel"] = {"connection": builtin.using(relay.connection())}

    up = stack.start("up")
    wait_until(lambda: relay.limited or up.process.poll() is not None, "the limit", timeout=180)
    machine.sshd.start()
    up.finish()
    assert relay.limited
    assert set(machine.docker.containers()) == {"web"}
