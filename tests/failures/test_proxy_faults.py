"""Proxies and proxy commands that do not lead to sshd."""

import pytest
from lab.hints import Hint
from lab.listener import says
from lab.proxies import HttpProxy, SocksProxy

RELAY = "socat - TCP:%h:%p"
NO_VERSION_LINE = Hint("it should print the host's SSH version line")
# The hint, and the command that brings it.
COMMANDS = {
    "not-installed": (Hint("install the program that it runs"), "cloud-tunnel %h %p"),
    "waits": (
        Hint("it may want you to sign in first"),
        "sh -c 'echo Open the link in your browser. >&2; sleep 100'",
    ),
}
both_kinds = pytest.mark.parametrize("kind", [SocksProxy, HttpProxy])


@both_kinds
def test_a_proxy_that_is_down(lab, follow, target, kind):
    down, running = kind(lab), kind(lab)
    down.close()
    wrong, right = (target.connection(proxyUrl=each.url()) for each in (down, running))
    follow(Hint("that the proxy is running"), wrong, right)


@pytest.mark.parametrize(("scheme", "kind"), [("socks5", SocksProxy), ("http", HttpProxy)])
def test_something_other_than_a_proxy(lab, follow, target, relay, scheme, kind):
    relay.answer(says(b"SSH-2.0-Appliance\r\n", then_closes=True))
    urls = (f"{scheme}://{relay.address}:{relay.port}", kind(lab).url())
    hint = Hint("check the scheme and the port in `proxyUrl`")
    follow(hint, *(target.connection(proxyUrl=each) for each in urls))


@both_kinds
@pytest.mark.parametrize("given", [(), ("me", "hunter2")], ids=["none", "wrong"])
def test_a_proxys_password(lab, follow, target, kind, given):
    proxy = kind(lab, "me", "p@ss")
    wrong, right = (
        target.connection(proxyUrl=proxy.url(*each)) for each in (given, ("me", "p@ss"))
    )
    follow(Hint("check the user:password@"), wrong, right)


@both_kinds
def test_a_proxy_that_forbids_the_host(lab, follow, target, kind):
    proxy = kind(lab)
    proxy.forbids = True
    hint, connection = Hint("in the proxy's rules"), target.connection(proxyUrl=proxy.url())
    follow(hint, connection, fix=lambda: setattr(proxy, "forbids", False))


@both_kinds
def test_a_closed_port_behind_a_proxy(lab, follow, relay, kind):
    relay.refuse()
    hint = (
        Hint("that the proxy can reach it")
        if kind is HttpProxy
        else Hint("nothing listens on that port")
    )
    follow(hint, relay.connection(proxyUrl=kind(lab).url()), fix=relay.forward)


@both_kinds
def test_a_name_that_the_proxy_does_not_know(lab, follow, target, kind):
    hint = (
        Hint("that the proxy can reach it")
        if kind is HttpProxy
        else Hint("that the proxy can resolve and reach")
    )
    proxy = kind(lab)
    connection = target.connection(host="vm.test", proxyUrl=proxy.url())
    follow(hint, connection, fix=lambda: proxy.names.update({"vm.test": target.address}))


@pytest.mark.usefixtures("workstation")
def test_a_proxy_command_that_fails(follow, target):
    command = "sh -c 'echo The session token has expired. >&2; exit 3'"
    follow(NO_VERSION_LINE, *(target.connection(proxyCommand=each) for each in (command, RELAY)))


@pytest.mark.parametrize("fault", COMMANDS)
def test_a_proxy_command(follow, target, fault):
    hint, command = COMMANDS[fault]
    wrong = target.connection(proxyCommand=command, perDialTimeout=2)
    # Each shell has its own words around the name.
    masks = [(r"\S*sh: .*not found", "<not found>")]
    follow(hint, wrong, target.connection(proxyCommand=RELAY), masks=masks)


def test_a_proxy_command_whose_own_login_fails(follow, machine, target):
    machine.accounts.authorize()
    connection = target.connection(
        proxyCommand=f"ssh -F {machine.ssh_config()} -W %h:%p {machine.address}"
    )
    hint = Hint("the credentials that the command itself logs in with")
    follow(hint, connection, fix=lambda: machine.accounts.authorize(machine.key), pin=False)
