"""Waits on one host: equal ones share a login, and the others take turns."""

import threading
import time

import pytest
from lab import PluginError, in_background, wait_until
from lab.listener import says
from lab.login_gate import LoginGate
from lab.relay import Relay


@pytest.fixture
def relay(lab, machine):
    """Slow to connect, so that waits which are sent together overlap even under load."""
    relay = Relay(lab, machine)
    relay.delay(0.5)
    return relay


def errors(waits):
    return [wait.error() for wait in waits]


def test_200_equal_waits_take_few_logins(machine, plugin, relay):
    waits = plugin.start_waits([relay.connection()] * 200)
    assert {wait.result()["hostKey"] for wait in waits} == {machine.host_key.public}
    assert machine.sshd.logins() <= 20


def test_waits_with_a_check_each_run_it(machine, plugin, relay):
    until = {"command": "echo $$ | tee -a ran"}
    waits = plugin.start_waits([relay.connection()] * 8, until=until)
    printed = [wait.result()["stdout"].strip() for wait in waits]
    assert len(set(printed)) == 8
    assert sorted((machine.accounts.home() / "ran").read_text().split()) == sorted(printed)


@pytest.mark.parametrize("field", ["user", "privateKey", "hostKey"])
def test_a_wait_that_differs_gets_its_own_answer(lab, plugin, relay, field):
    stranger = lab.new_key()
    wrong = {"user": "nobody", "privateKey": stranger.private, "hostKey": stranger.public}
    good, bad = relay.connection(), relay.connection(**{field: wrong[field]})
    *others, error, last = errors(plugin.start_waits([good, good, bad, good], timeoutSeconds=0))
    assert [*others, last] == [None] * 3
    assert ("(host key)" if field == "hostKey" else "(login)") in error


def test_a_recorded_key_is_demanded_beside_equal_waits_that_have_none(lab, plugin, relay):
    # The update changes this field, and so dials.
    ready = plugin.create("SshReady", {"connection": relay.connection(perDialTimeout=30)})
    relay.machine = lab.machine()
    fresh = plugin.start_waits([relay.connection()] * 3)
    with pytest.raises(PluginError, match="not the one recorded in state"):
        plugin.update(ready, {"connection": relay.connection()})
    assert errors(fresh) == [None] * 3


@pytest.mark.parametrize("change", ["sshd-stops", "key-is-removed"])
def test_neither_a_success_nor_a_failure_is_kept(machine, plugin, change):
    def attempts(count):
        return errors(plugin.start_waits([machine.connection()] * count, timeoutSeconds=0))

    assert attempts(5) == [None] * 5
    if change == "sshd-stops":
        machine.sshd.stop()
        assert "connection refused" in attempts(1)[0]
        machine.sshd.start()
    else:
        machine.accounts.authorize()
        assert "accepted none of our keys" in attempts(1)[0]
        machine.accounts.authorize(machine.key)
    assert attempts(1) == [None]


def test_a_wait_takes_no_answer_from_a_login_that_began_before_it(lab, plugin):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    gate, released = LoginGate(lab, machine, keys=True), threading.Event()
    gate.action = lambda: released.wait(60)
    [early] = plugin.start_waits([machine.connection()], timeoutSeconds=0)
    wait_until(gate.arrivals, "the server to accept the key")
    machine.accounts.authorize()
    [late] = plugin.start_waits([machine.connection()], timeoutSeconds=0)
    time.sleep(0.5)  # Its chance to join. Nothing shows that a call has arrived.
    released.set()
    assert early.result()["ready"]
    assert "accepted none of our keys" in str(late.error())


def test_an_equal_wait_outlasts_one_that_times_out(lab, plugin):
    machine = lab.machine(sshd=False)
    brief = in_background(lambda: plugin.wait_for_ssh(machine.connection(), timeoutSeconds=2))
    plugin.engine.wait_for("refused")
    [patient] = plugin.start_waits([machine.connection()], timeoutSeconds=120)
    assert "timed out" in str(brief.exception())
    machine.sshd.start()
    assert patient.result()["ready"]


def as_many_users(relay, count):
    return [relay.connection(user=f"user{n}", perDialTimeout=0) for n in range(count)]


def blames_the_network(message):
    return "nothing answered" in message or "firewall" in message


def test_a_wait_that_never_got_a_turn_says_so(plugin, relay):
    relay.answer(says())
    earlier = plugin.start_waits(as_many_users(relay, 12))
    plugin.engine.wait_for("no SSH version line came")
    with pytest.raises(PluginError, match="never got a turn") as error:
        plugin.wait_for_ssh(relay.connection(), timeoutSeconds=2)
    assert not blames_the_network(str(error.value))
    assert not any(wait.done() for wait in earlier)


def test_nor_is_the_network_blamed_when_a_turn_comes_at_the_last_moment(plugin, relay):
    """As the first waits time out, they free their turns for waits that are about to."""
    relay.answer(says())
    messages = errors(plugin.start_waits(as_many_users(relay, 200), timeoutSeconds=3))
    assert [each for each in messages if blames_the_network(each)] == []
    assert any("never got a turn" in each for each in messages)
