"""`host` in every form, and names with several addresses."""

import pytest
from lab import in_background
from lab.machine import new_address
from lab.relay import Relay


def test_hosts_as_people_paste_them(workstation, plugin, target):
    address, port = target.address, target.port
    for pasted in (
        {"host": f" {address}\n", "port": port},
        {"host": f"{address}:{port}"},
        {"host": f"root@{address}", "port": port},
        {"host": f"ssh://root@{address}:{port}/"},
        {"host": f"{address}/8", "port": port},
        {"host": f"root@{address}:{port}", "port": port, "user": "root"},
    ):
        connection = workstation.using(pasted | {"privateKey": target.key.private})
        result = plugin.wait_for_ssh(connection, timeoutSeconds=0)
        assert (result["host"], result["port"], result["user"]) == (address, port, "root")


def test_a_jump_host_is_pasted_in_the_same_ways(workstation, bastion, target):
    proxy = bastion.connection(host=f"ssh://root@{bastion.address}:{bastion.port}\n", port=None)
    logins = bastion.sshd.logins()
    assert workstation.attempt(target.connection(proxy=proxy))["ready"]
    assert bastion.sshd.logins() == logins + 1


def test_ipv6_with_and_without_brackets(lab, workstation, plugin, bastion, target):
    relay = Relay(lab, target, "::1")
    for changes in (
        {"host": "::1"},
        {"host": "[::1]"},
        {"host": f"root@[::1]:{relay.port}", "port": None},
        {"host": "::1", "proxy": bastion.connection()},
        {"host": "[::1]", "proxyCommand": "socat - TCP6:[%h]:%p"},
    ):
        connection = workstation.using(relay.connection(**changes))
        result = plugin.wait_for_ssh(connection, timeoutSeconds=0)
        assert (result["host"], result["port"]) == ("::1", relay.port)


@pytest.mark.parametrize("others", ["refuse", "drop"])
def test_every_address_of_a_name_is_tried(lab, workstation, target, others):
    # The resolver may sort them, so each of the two takes a turn as the working one.
    relays = [Relay(lab, target), Relay(lab, target)]
    workstation.name("vm.test", *(relay.address for relay in relays))
    for working, broken in (relays, relays[::-1]):
        working.forward()
        getattr(broken, others)()
        assert workstation.attempt(target.connection(host="vm.test"))["host"] == "vm.test"


def test_a_name_with_both_families_uses_the_one_that_works(lab, workstation, target):
    relay = Relay(lab, target, "::1")
    workstation.name("vm.test", new_address(), "::1")
    assert workstation.attempt(relay.connection(host="vm.test"))["ready"]


def test_a_name_that_appears_late_is_waited_for(workstation, plugin, target):
    connection = workstation.using(target.connection(host="new.test"))
    wait = in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=60))
    plugin.engine.wait_for("(resolve)", "INFO")
    workstation.name("new.test", target.address)
    assert wait.result()["ready"]
