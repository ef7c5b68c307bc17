"""Names, ports and jump hosts that do not lead to sshd."""

import re
import socket

import pytest
from lab import in_background, wait_until
from lab.hints import Hint
from lab.listener import repeats, reset, says
from lab.machine import new_address
from lab.usage import few_descriptors

NOTHING_LISTENS = Hint("nothing listens on that port")
ANOTHER_SERVICE = Hint("another service seems to listen there")
STILL_STARTING = Hint("sshd may still be starting")
ONLY_SLOW = Hint("is sshd's and not a load balancer's")


def resets_after_our_version(client):
    client.recv(1024)
    reset(client)


# The hint, and what answers in place of sshd.
ANSWERS = {
    "silent": (ONLY_SLOW, says()),
    "closed": (STILL_STARTING, says(then_closes=True)),
    "reset": (STILL_STARTING, resets_after_our_version),
    "throttled": (STILL_STARTING, says(b"Exceeded MaxStartups\r\n", then_closes=True)),
    "web-server": (
        ANOTHER_SERVICE,
        says(b"HTTP/1.1 400 Bad Request\r\nServer: nginx\r\n\r\n", then_closes=True),
    ),
    "web-server-that-stays": (ANOTHER_SERVICE, says(b"HTTP/1.1 400 Bad Request\r\n")),
    "mail-server": (ONLY_SLOW, says(b"220 mail.example ESMTP\r\n")),
    "ssh-1": (Hint("turn on SSH 2 on the server"), says(b"SSH-1.5-Appliance\r\n")),
    "endless": (ANOTHER_SERVICE, repeats(b"Authorized use only.\r\n")),
    "stalled": (Hint("the path may drop large packets"), says(b"SSH-2.0-Appliance\r\n")),
    "cut-short": (
        Hint("still making its host keys"),
        says(b"SSH-2.0-Appliance\r\n", then_closes=True),
    ),
}


def test_a_name_that_is_not_found(workstation, follow, target):
    hint, connection = Hint("check the spelling"), target.connection(host="missing.test")
    follow(hint, connection, fix=lambda: workstation.name("missing.test", target.address))


def test_a_name_server_that_is_silent(builtin, follow, target):
    (builtin.folder / "nsswitch.conf").write_text("passwd: files\nhosts: dns\n")
    (address,) = re.findall(r"nameserver (\S+)", (builtin.folder / "resolv.conf").read_text())
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind((address, 53))
        wrong = target.connection(host="vm.test", perDialTimeout=0.5)
        follow(Hint("check this machine's DNS"), wrong, target.connection(), pin=False)


def test_a_name_without_the_wanted_kind_of_address(builtin, follow, target):
    builtin.name("vm.test", target.address)
    builtin.ssh_config.write_text("AddressFamily inet6\n")
    hint, connection = Hint("change `AddressFamily`"), target.connection(host="vm.test")
    follow(hint, connection, fix=lambda: builtin.ssh_config.write_text("AddressFamily inet\n"))


@pytest.mark.usefixtures("workstation")
def test_sshd_is_not_started(lab, follow):
    machine = lab.machine(sshd=False)
    follow(NOTHING_LISTENS, machine.connection(), fix=machine.sshd.start)


def test_refused_at_each_address(builtin, follow, target):
    builtin.name("vm.test", new_address(), new_address())
    connection = target.connection(host="vm.test")
    follow(NOTHING_LISTENS, connection, fix=lambda: builtin.name("vm.test", target.address))


@pytest.mark.usefixtures("workstation")
def test_nothing_answers(follow, relay):
    relay.drop()
    hint = Hint("its firewall or security group lets this machine")
    follow(hint, relay.connection(perDialTimeout=2), relay.connection(), fix=relay.forward)


@pytest.mark.parametrize("fault", ANSWERS)
def test_something_other_than_a_working_sshd(follow, relay, fault):
    hint, answer = ANSWERS[fault]
    relay.answer(answer)
    follow(hint, relay.connection(perDialTimeout=2), relay.connection(), fix=relay.forward)


def test_a_slow_host(follow, relay):
    relay.delay(2)
    follow(ONLY_SLOW, *(relay.connection(perDialTimeout=each) for each in (1, 30)), pin=False)


def test_a_timeout_sums_up_the_attempts(builtin, relay, pinned):
    relay.answer(says(then_closes=True))
    wait = in_background(lambda: builtin.failure(relay.connection(), timeoutSeconds=4))
    wait_until(lambda: relay.connections() > 1, "a second attempt")
    relay.refuse()
    pinned(wait.result())


def test_a_wait_behind_other_logins(plugin, relay):
    relay.delay(1)
    others = plugin.start_waits([relay.connection(perDialTimeout=30 + n) for n in range(8)])
    wait_until(relay.connections, "the others to start")
    hint = Hint("only a few logins to one host run at once")
    hint.is_raised_by(plugin.wait_for_ssh, relay.connection(), timeoutSeconds=1)
    assert plugin.wait_for_ssh(relay.connection(), timeoutSeconds=60)["ready"]
    assert not any(wait.error() for wait in others)


def test_too_few_descriptors(plugin, target):
    with few_descriptors(plugin):
        hint = Hint("raise the hard limit behind `ulimit -n`")
        hint.is_raised_by(plugin.wait_for_ssh, target.connection(), timeoutSeconds=0)
    assert plugin.wait_for_ssh(target.connection(), timeoutSeconds=0)["ready"]


@pytest.mark.usefixtures("workstation")
@pytest.mark.parametrize("closed", ["jump-host", "target"])
def test_a_closed_port_on_the_way(follow, target, relay, closed):
    relay.refuse()
    first, last = (relay, target) if closed == "jump-host" else (target, relay)
    follow(NOTHING_LISTENS, last.connection(proxy=first.connection()), fix=relay.forward)


@pytest.mark.usefixtures("workstation")
def test_a_jump_host_that_rejects_the_key(lab, follow, target, relay):
    wrong, right = (
        target.connection(jumpHosts=[target.connection(), relay.connection(privateKey=key.private)])
        for key in (lab.key, target.key)
    )
    follow(Hint("check that `user` is right for this image"), wrong, right)


def test_a_firewall_behind_a_jump_host(follow, target, relay):
    relay.drop()
    right = relay.connection(proxy=target.connection(perDialTimeout=30))
    hint = Hint("that its firewall lets {} reach the SSH port")
    follow(hint, right | {"perDialTimeout": 3}, right, fix=relay.forward)


def test_a_name_that_the_jump_host_does_not_know(follow, machine, target):
    machine.write("/etc/nsswitch.conf", "passwd: files", "hosts: files")
    connection = target.connection(host="vm.test", proxy=machine.connection())
    hint = Hint("that the jump host can resolve and reach")
    follow(
        hint,
        connection,
        fix=lambda: machine.write("/etc/hosts", f"{target.address} vm.test"),
        pin=False,
    )


@pytest.mark.usefixtures("workstation")
def test_a_jump_host_that_forbids_forwarding(lab, follow, target):
    gate = lab.machine(sshd_config=["AllowTcpForwarding no"])
    hint, connection = (
        Hint("allow it with `AllowTcpForwarding`"),
        target.connection(proxy=gate.connection()),
    )
    follow(hint, connection, fix=lambda: gate.sshd.reconfigure("AllowTcpForwarding yes"))


def test_a_jump_host_without_its_own_key(follow, target):
    wrong = target.connection(proxy=target.connection(privateKey=None))
    message = follow(
        Hint("This jump host's settings go in `{}`"),
        wrong,
        target.connection(proxy=target.connection()),
    )
    assert message.endswith("`connection.proxy`")


def test_the_same_from_proxy_jump(builtin, follow, target):
    config = f"HostName {target.address}\nHost vm\nProxyJump root@gate:{target.port}\n"
    builtin.ssh_config.write_text(config)
    config += f"Host gate\nIdentityFile {target.key.path}\n"
    hint = Hint("This jump host comes from `ProxyJump`")
    follow(hint, target.connection(host="vm"), fix=lambda: builtin.ssh_config.write_text(config))
