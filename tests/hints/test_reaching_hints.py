"""Following the hints about names, ports, proxies and jump hosts."""

import re
import socket

import pytest
from lab import wait_until
from lab.hints import Hint
from lab.listener import says
from lab.proxies import HttpProxy, SocksProxy
from lab.relay import Relay
from lab.usage import few_descriptors

RELAY = "socat - TCP:%h:%p"


@pytest.fixture
def relay(lab, target):
    return Relay(lab, target)


def test_a_name_that_is_not_found(builtin, follow, target):
    hint, connection = Hint("check the spelling"), target.connection(host="vm.test")
    follow(hint, connection, fix=lambda: builtin.name("vm.test", target.address))


def test_a_name_server_that_is_silent(builtin, follow, target):
    (builtin.folder / "nsswitch.conf").write_text("passwd: files\nhosts: dns\n")
    (address,) = re.findall(r"nameserver (\S+)", (builtin.folder / "resolv.conf").read_text())
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind((address, 53))
        wrong = target.connection(host="vm.test", perDialTimeout=0.5)
        follow(Hint("check this machine's DNS"), wrong, target.connection())


def test_a_name_without_the_wanted_kind_of_address(builtin, follow, target):
    builtin.name("vm.test", target.address)
    builtin.ssh_config.write_text("AddressFamily inet6\n")
    hint, connection = Hint("change `AddressFamily`"), target.connection(host="vm.test")
    follow(hint, connection, fix=lambda: builtin.ssh_config.write_text("AddressFamily inet\n"))


def test_sshd_is_not_started(lab, follow):
    machine = lab.machine(sshd=False)
    follow(Hint("nothing listens on that port"), machine.connection(), fix=machine.sshd.start)


@pytest.mark.parametrize(
    ("hint", "answer"),
    [
        (Hint("another service seems to listen there"), says(b"HTTP/1.1 400 Bad Request\r\n")),
        (Hint("sshd may still be starting"), says(then_closes=True)),
        (Hint("turn on SSH 2 on the server"), says(b"SSH-1.5-Appliance\r\n")),
        (Hint("the path may drop large packets"), says(b"SSH-2.0-Appliance\r\n")),
        (Hint("still making its host keys"), says(b"SSH-2.0-Appliance\r\n", then_closes=True)),
    ],
    ids=lambda each: repr(each) if isinstance(each, Hint) else "",
)
def test_something_other_than_a_working_sshd(follow, relay, hint, answer):
    relay.answer(answer)
    follow(hint, relay.connection(perDialTimeout=2), relay.connection(), fix=relay.forward)


def test_a_slow_host(follow, relay):
    relay.delay(2)
    hint = Hint("is sshd's and not a load balancer's")
    follow(hint, relay.connection(perDialTimeout=1), relay.connection(perDialTimeout=30))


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


def test_a_firewall_behind_a_jump_host(follow, target, relay):
    relay.drop()
    right = relay.connection(proxy=target.connection(perDialTimeout=30))
    hint = Hint("that its firewall lets {} reach the SSH port")
    follow(hint, right | {"perDialTimeout": 2}, right, fix=relay.forward)


def test_a_name_that_the_jump_host_does_not_know(follow, machine, target):
    machine.write("/etc/nsswitch.conf", "passwd: files", "hosts: files")
    connection = target.connection(host="vm.test", proxy=machine.connection())
    hint = Hint("that the jump host can resolve and reach")
    follow(hint, connection, fix=lambda: machine.write("/etc/hosts", f"{target.address} vm.test"))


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


def test_a_proxy_that_is_down_or_of_the_other_kind(lab, follow, target):
    proxy, down = HttpProxy(lab), HttpProxy(lab)
    down.close()
    right = target.connection(proxyUrl=proxy.url())
    follow(Hint("that the proxy is running"), target.connection(proxyUrl=down.url()), right)
    not_a_proxy = target.connection(proxyUrl=f"socks5://{target.address}:{target.port}")
    follow(Hint("check the scheme and the port in `proxyUrl`"), not_a_proxy, right)


def test_a_proxy_that_turns_us_away(lab, follow, target):
    proxy = SocksProxy(lab, "me", "p@ss")
    right = target.connection(proxyUrl=proxy.url("me", "p@ss"))
    follow(Hint("check the user:password@"), target.connection(proxyUrl=proxy.url()), right)
    proxy.forbids = True
    follow(Hint("in the proxy's rules"), right, fix=lambda: setattr(proxy, "forbids", False))


@pytest.mark.parametrize(
    ("hint", "kind"),
    [
        (Hint("that the proxy can reach it"), HttpProxy),
        (Hint("that the proxy can resolve and reach"), SocksProxy),
    ],
    ids=repr,
)
def test_a_host_that_the_proxy_cannot_reach(lab, follow, target, hint, kind):
    proxy = kind(lab)
    connection = target.connection(host="vm.test", proxyUrl=proxy.url())
    follow(hint, connection, fix=lambda: proxy.names.update({"vm.test": target.address}))


@pytest.mark.parametrize(
    ("hint", "wrong"),
    [
        (Hint("install the program that it runs"), "cloud-tunnel %h %p"),
        (Hint("it should print the host's SSH version line"), "socat - TCP:%h:1"),
        (Hint("it may want you to sign in first"), f"echo Sign in first. >&2; sleep 30; {RELAY}"),
    ],
    ids=repr,
)
def test_a_proxy_command(follow, target, hint, wrong):
    follow(
        hint,
        target.connection(proxyCommand=wrong, perDialTimeout=3),
        target.connection(proxyCommand=RELAY),
    )


def test_a_proxy_command_whose_own_login_fails(follow, machine, target):
    machine.accounts.authorize()
    connection = target.connection(
        proxyCommand=f"ssh -F {machine.ssh_config()} -W %h:%p {machine.address}"
    )
    hint = Hint("the credentials that the command itself logs in with")
    follow(hint, connection, fix=lambda: machine.accounts.authorize(machine.key))
