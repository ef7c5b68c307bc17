"""The whole message for each way of not reaching sshd."""

import re

import pytest
from lab import in_background, wait_until
from lab.listener import repeats, reset, says
from lab.machine import new_address
from lab.proxies import HttpProxy, SocksProxy
from lab.relay import Relay

ANSWERS = {
    "silent": says(),
    "closed": says(then_closes=True),
    "throttled": says(b"Exceeded MaxStartups\r\n", then_closes=True),
    "web-server": says(b"HTTP/1.1 400 Bad Request\r\nServer: nginx\r\n\r\n", then_closes=True),
    "mail-server": says(b"220 mail.example ESMTP\r\n"),
    "ssh-1": says(b"SSH-1.5-Appliance\r\n"),
    "endless": repeats(b"Authorized use only.\r\n"),
    "stalled": says(b"SSH-2.0-Appliance\r\n"),
    "cut-short": says(b"SSH-2.0-Appliance\r\n", then_closes=True),
}
both_kinds = pytest.mark.parametrize("kind", [SocksProxy, HttpProxy])


@pytest.fixture
def relay(lab, target):
    return Relay(lab, target)


def test_name_not_found(workstation, target, pinned):
    pinned(workstation.failure(target.connection(host="missing.test")))


def test_refused(workstation, relay, pinned):
    relay.refuse()
    pinned(workstation.failure(relay.connection()))


def test_refused_at_each_address(builtin, target, pinned):
    builtin.name("vm.test", new_address(), new_address())
    pinned(builtin.failure(target.connection(host="vm.test")))


def test_nothing_answers(workstation, relay, pinned):
    relay.drop()
    pinned(workstation.failure(relay.connection(perDialTimeout=2)))


@pytest.mark.parametrize("answer", ANSWERS)
def test_answer(builtin, relay, pinned, answer):
    relay.answer(ANSWERS[answer])
    pinned(builtin.failure(relay.connection(perDialTimeout=2)))


def test_reset(builtin, relay, pinned):
    def after_our_version(client):
        client.recv(1024)
        reset(client)

    relay.answer(after_our_version)
    pinned(builtin.failure(relay.connection()))


def test_timeout_sums_up_the_attempts(builtin, relay, pinned):
    relay.answer(ANSWERS["closed"])
    wait = in_background(lambda: builtin.failure(relay.connection(), timeoutSeconds=4))
    wait_until(lambda: relay.connections() > 1, "a second attempt")
    relay.refuse()
    pinned(wait.result())


def test_jump_host_refuses(workstation, target, relay, pinned):
    relay.refuse()
    pinned(workstation.failure(target.connection(proxy=relay.connection())))


def test_jump_host_rejects_the_key(lab, workstation, target, relay, pinned):
    hops = [target.connection(), relay.connection(privateKey=lab.key.private)]
    pinned(workstation.failure(target.connection(jumpHosts=hops)))


def test_refused_behind_a_jump_host(workstation, target, relay, pinned):
    relay.refuse()
    pinned(workstation.failure(relay.connection(proxy=target.connection())))


def test_nothing_answers_behind_a_jump_host(builtin, target, relay, pinned):
    relay.drop()
    pinned(builtin.failure(relay.connection(proxy=target.connection(), perDialTimeout=3)))


def test_jump_host_forbids_forwarding(lab, workstation, target, pinned):
    bastion = lab.machine(sshd_config=["AllowTcpForwarding no"])
    pinned(workstation.failure(target.connection(proxy=bastion.connection())))


@both_kinds
@pytest.mark.parametrize("trouble", ["down", "no-password", "wrong-password", "forbids", "no-host"])
def test_proxy(lab, builtin, relay, pinned, kind, trouble):
    proxy = kind(lab, "me", "right")
    proxy.forbids = trouble == "forbids"
    relay.refuse()
    if trouble == "down":
        proxy.close()
    credentials = {"no-password": (), "wrong-password": ("me", "hunter2")}
    url = proxy.url(*credentials.get(trouble, ("me", "right")))
    pinned(builtin.failure(relay.connection(proxyUrl=url)))


@pytest.mark.parametrize("scheme", ["socks5", "http"])
def test_proxy_is_something_else(builtin, target, relay, pinned, scheme):
    relay.answer(says(b"SSH-2.0-Appliance\r\n", then_closes=True))
    pinned(builtin.failure(target.connection(proxyUrl=f"{scheme}://{relay.address}:{relay.port}")))


def test_proxy_command_fails(workstation, target, pinned):
    command = "sh -c 'echo The session token has expired. >&2; exit 3'"
    pinned(workstation.failure(target.connection(proxyCommand=command)))


def test_proxy_command_is_not_installed(builtin, target, stable, snapshot):
    message = builtin.failure(target.connection(proxyCommand="cloud-tunnel %h %p"))
    # Each shell has its own words around the name.
    assert re.sub(r"\S*sh: .*not found", "<not found>", stable(message)) == snapshot


def test_proxy_command_says_nothing(builtin, target, pinned):
    command = "sh -c 'echo Open the link in your browser. >&2; sleep 100'"
    pinned(builtin.failure(target.connection(proxyCommand=command, perDialTimeout=2)))


def test_tunnel_cannot_connect(lab, builtin, pinned):
    machine = lab.machine()
    machine.install("docker", r"read -r _; printf 'HTTP/1.0 200 OK\r\nApi-Version: 1.44\r\n\r\nOK'")
    tunnel = lab.tunnel(machine.connection(), reconnectSeconds=1, docker={"command": "docker"})
    machine.sshd.stop()
    assert tunnel.docker.request("GET", "/_ping")[0] == 502
    tunnel.plugin.engine.wait_for("cannot connect", "ERROR")
    pinned(tunnel.plugin.engine.messages("ERROR"))
