"""Real `ufw limit` rules and OpenSSH's penalties. The Rust tests of the pacer have more cases."""

import re

import pytest
from lab import in_background, wait_until
from lab.hints import Hint
from lab.network import Network


def rejects(network):
    """How many connections the limit has rejected."""
    rules = network.host.sandbox.run("iptables", "-nvxL", "ufw-user-limit")
    return int(re.findall(r"(\d+) +\d+ +REJECT", rules)[0])


@pytest.mark.long
@pytest.mark.parametrize("client", ["builtin", "openssh"])
def test_a_wait_gets_through_ufw_limit(lab, client):
    network = Network(lab)
    network.ufw("limit", f"{lab.port}/tcp")
    wait = in_background(lambda: network.probe("-t", "300", "--client", client))
    wait_until(lambda: rejects(network), "the limit to take hold")
    network.host.sshd.start()
    assert wait.result()["ready"]
    assert rejects(network) <= 3, "it slowed down at the first reject"


def test_a_firewalls_reject_is_told_from_a_closed_port(lab):
    network = Network(lab)
    network.ufw("allow", f"{lab.port}/tcp")
    assert "connection refused\n" in network.probe()["error"]["message"]
    network.host.sshd.start()
    rule = ["INPUT", "-p", "tcp", "-j", "REJECT"]
    network.host.sandbox.run("iptables", "-I", *rule)
    Hint("open the port in that firewall").is_in(network.probe()["error"]["message"])
    network.host.sandbox.run("iptables", "-D", *rule)
    assert network.probe()["ready"]


def test_a_firewall_that_drops_is_opened(lab):
    network = Network(lab)
    network.host.sshd.start()
    network.ufw("deny", f"{lab.port}/tcp")
    report = network.probe("--per-dial-timeout=2")
    Hint("its firewall or security group lets this machine").is_in(report["error"]["message"])
    network.ufw("allow", f"{lab.port}/tcp")
    assert network.probe()["ready"]


@pytest.mark.long
@pytest.mark.parametrize(("count", "users"), [(20, 1), (20, 20)])
def test_waits_for_a_late_key_earn_no_penalty(lab, workstation, count, users):
    machine, late = lab.machine(sshd=False), lab.new_key()
    machine.sshd.is_new = True
    machine.sshd.start()
    names = [f"user{number % users}" for number in range(count)]
    for name in set(names):
        machine.accounts.add(name)
    connections = [
        workstation.using(machine.connection(user=each, privateKey=late.private)) for each in names
    ]
    # With a check, each wait needs a login of its own.
    waits = lab.plugin().start_waits(connections, until={"command": "true"})

    def failed_logins():
        return machine.sshd.log().count("Connection closed by authenticating user")

    for failures in range(1, 5):
        wait_until(lambda count=failures: failed_logins() >= count, "another rejected login")
        assert machine.ssh("echo in").stdout == "in\n"
    for name in set(names):
        machine.accounts.authorize(late, user=name)
    assert [wait.error() for wait in waits] == [None] * count
    assert "deferred penalty" in machine.sshd.log(), "this sshd does hand out penalties"
    assert not re.search("activ(e|ating)|drop connection", machine.sshd.log())
