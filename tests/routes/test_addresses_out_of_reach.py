"""Addresses that the runner itself cannot dial, on a network that leads nowhere else."""

import pytest
from lab import in_background
from lab.hints import Hint
from lab.network import Network

NEEDS_INTERFACE = Hint("a link-local address needs the name")


@pytest.fixture
def network(lab):
    network = Network(lab)
    network.host.sshd.reconfigure(f"ListenAddress [::]:{lab.port}")
    return network


def final_error(network, host, *options):
    report = network.probe("-t", "300", *options, host=host)
    assert (
        report["attempts"] == 1 and "firewall or security group" not in report["error"]["message"]
    )
    return report["error"]["message"]


@pytest.mark.parametrize("client", ["builtin", "openssh"])
@pytest.mark.parametrize(
    ("host", "hint", "better"),
    [
        ("fe80::2", NEEDS_INTERFACE, "fe80::2%wire"),
        ("fe80::2%absent0", NEEDS_INTERFACE, "fe80::2%wire"),
        ("224.0.0.1", Hint("set `host` to the machine's own address"), None),
        ("255.255.255.255", Hint("set `host` to the machine's own address"), None),
        ("2001:db8::2", Hint("use the host's IPv4 address"), None),
    ],
)
def test_it_fails_at_once_with_the_reason(network, client, host, hint, better):
    hint.is_in(final_error(network, host, "--client", client))
    assert network.probe("--client", client, host=better)["ready"]


@pytest.mark.parametrize("rule", ["prohibit", "blackhole"])
def test_a_rule_on_the_runner_is_not_the_hosts_firewall(network, rule):
    network.runner.sandbox.run("ip", "route", "add", rule, network.host.address)
    Hint("this machine's own routes").is_in(final_error(network, None))
    network.runner.sandbox.run("ip", "route", "delete", rule, network.host.address)
    assert network.probe()["ready"]


def test_a_private_network_is_waited_for_since_a_vpn_may_come_up(network):
    network.runner.sandbox.run("ip", "route", "delete", "10.77.0.0/24")
    report = network.probe("-t", "3")
    assert report["attempts"] > 1
    Hint("to that network or VPN").is_in(report["error"]["message"])
    wait = in_background(lambda: network.probe("-t", "60"))
    network.runner.sandbox.run("ip", "route", "add", "10.77.0.0/24", "dev", "wire")
    assert wait.result()["ready"]
