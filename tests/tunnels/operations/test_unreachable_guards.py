"""When PULUMI_SSH_DELETE_UNREACHABLE makes a host an empty Docker daemon, and when it must not."""

import json
import time

import pytest
from lab.listener import says
from lab.proxies import HttpProxy, SocksProxy
from lab.relay import Relay

pytestmark = pytest.mark.scenario

VARIABLE = "PULUMI_SSH_DELETE_UNREACHABLE"
GONE = "treated as an empty Docker daemon"


@pytest.fixture
def host(lab):
    """Has a network, by which to tell it from an empty daemon."""
    machine = lab.machine(docker=True)
    machine.docker.create_network("backend")
    return machine


def listed_tunnel(lab, connection, reconnect_seconds=2):
    tunnel = lab.tunnel(connection, reconnectSeconds=reconnect_seconds)
    tunnel.reopen({VARIABLE: connection["host"]})
    return tunnel


def assert_gone(tunnel):
    assert tunnel.docker.networks() == set()
    tunnel.plugin.engine.wait_for(GONE, "WARNING")


def assert_fails(tunnel, cause):
    status, body = tunnel.docker.request("GET", "/containers/json")
    assert status == 502, body
    tunnel.plugin.engine.wait_for(cause, "ERROR")
    assert GONE not in tunnel.plugin.engine.messages()


def test_only_a_host_in_the_list_is_gone(lab, host):
    tunnel = lab.tunnel(host.connection(), reconnectSeconds=1)
    host.destroy()
    for hosts in ("", "true", "*", f"other.test,{host.address}0"):
        tunnel.reopen({VARIABLE: hosts})
        assert_fails(tunnel, "refused")

    tunnel.reopen({VARIABLE: f"one.test, {host.address} ,other.test"})
    assert_gone(tunnel)
    assert host.address in tunnel.plugin.engine.messages("WARNING")


def test_a_host_that_answers_is_used_and_is_never_gone_after_that(lab, host):
    tunnel = listed_tunnel(lab, host.connection())
    assert tunnel.docker.networks() == {"backend"}
    host.sshd.stop()
    assert_fails(tunnel, "refused")


def test_a_host_that_rejected_the_login_is_never_gone_after_that(lab, host):
    tunnel = listed_tunnel(lab, host.connection())
    host.accounts.authorize(lab.new_key())
    assert_fails(tunnel, "accepted none of our keys")
    host.sshd.stop()
    assert_fails(tunnel, "cannot connect")


def test_a_host_whose_docker_is_down_is_not_gone(lab, host):
    tunnel = listed_tunnel(lab, host.connection())
    host.docker.stop()
    assert_fails(tunnel, "Docker is not answering")


def test_a_silent_host_is_gone_without_the_whole_wait(lab, host):
    relay = Relay(lab, host)
    tunnel = listed_tunnel(lab, relay.connection(), reconnect_seconds=3600)
    relay.drop()
    assert_gone(tunnel)


def test_time_spent_on_a_slow_jump_host_is_not_silence(lab, host):
    bastion = Relay(lab, lab.machine())
    tunnel = listed_tunnel(lab, host.connection(proxy=bastion.connection()), reconnect_seconds=3600)
    host.destroy()
    bastion.delay(3)
    start = time.monotonic()
    assert_gone(tunnel)
    assert time.monotonic() - start >= 3 + 10


@pytest.mark.parametrize("closes", [True, False], ids=["closes", "mute"])
def test_the_variable_is_advised_only_if_it_would_work(lab, host, closes):
    """A load balancer still takes connections when the machine behind it is gone."""
    balancer = Relay(lab, host)
    tunnel = lab.tunnel(balancer.connection(), reconnectSeconds=1)
    balancer.answer(says(then_closes=closes))
    assert_fails(tunnel, "SSH version line")
    advised = f"{VARIABLE}={balancer.address}" in tunnel.plugin.engine.messages()

    tunnel.reopen({VARIABLE: balancer.address})
    status, _ = tunnel.docker.request("GET", "/containers/json")
    assert status == (200 if advised else 502)


def test_another_host_key_is_gone_and_nothing_is_created_there(lab, host):
    tunnel = listed_tunnel(lab, host.connection())
    api_version = host.docker.get("/version")["ApiVersion"]
    host.destroy()
    stranger = lab.machine(docker=True)
    stranger.move(host.address)
    with stranger.sshd.expecting_no_credentials():
        assert_gone(tunnel)
    assert tunnel.docker.get("/version")["ApiVersion"] == api_version

    for path in (
        "/containers/create?name=web",
        "/networks/create",
        "/volumes/create",
        "/images/create?fromImage=busybox",
        "/images/load",
        "/build",
        "/secrets/create",
        "/configs/create",
        "/services/create",
        "/plugins/pull?remote=logs",
    ):
        status, body = tunnel.docker.request("POST", f"/v{api_version}{path}", b'{"Name": "new"}')
        assert status == 502, path
        assert "nothing can be created" in json.loads(body)["message"]
    assert stranger.docker.networks() == stranger.docker.volumes() == set()


@pytest.mark.parametrize("client", ["builtin", "openssh"])
def test_a_failed_jump_host_is_not_a_gone_host(lab, host, client):
    bastion = lab.machine()
    connection = host.connection(proxy=bastion.connection(), client=client)
    listed = {VARIABLE: f"{host.address},{bastion.address}"}
    tunnel = lab.tunnel(connection, reconnectSeconds=3)
    host.destroy()

    def assert_blames_the_jump_host(cause):
        tunnel.reopen(listed)
        assert_fails(tunnel, cause)
        assert VARIABLE not in tunnel.plugin.engine.messages(), "it would not help"

    bastion.sshd.stop()
    assert_blames_the_jump_host("jump host")

    host_keys, bastion.sshd.host_keys = bastion.sshd.host_keys, [lab.new_key()]
    bastion.sshd.start()
    assert_blames_the_jump_host("host key")

    bastion.sshd.host_keys, bastion.sshd.config = host_keys, ["AllowTcpForwarding no"]
    bastion.sshd.restart()
    assert_blames_the_jump_host("forbids forwarding")

    bastion.sshd.config = []
    bastion.sshd.restart()
    bastion.accounts.authorize(lab.new_key())
    assert_blames_the_jump_host("accepted none of our keys")

    bastion.accounts.authorize(lab.key)
    tunnel.reopen(listed)
    assert_gone(tunnel)


@pytest.mark.parametrize("kind", [SocksProxy, HttpProxy])
def test_a_failed_proxy_is_not_a_gone_host(lab, host, kind):
    proxy = kind(lab)
    tunnel = listed_tunnel(lab, host.connection(proxyUrl=proxy.url()))
    proxy.forbids = True
    assert_fails(tunnel, "forbids")

    proxy.close()
    tunnel.reopen({VARIABLE: host.address})
    assert_fails(tunnel, "proxy")


def test_a_host_that_a_socks_proxy_finds_closed_is_gone(lab, host):
    tunnel = listed_tunnel(lab, host.connection(proxyUrl=SocksProxy(lab).url()))
    host.destroy()
    assert_gone(tunnel)


def test_a_failed_proxy_command_is_not_a_gone_host(lab, host):
    session = lab.folder("proxy") / "session"
    session.touch()
    command = (
        f"sh -c 'cat {session} && exec {host.folder}/bin/busybox nc {host.address} {host.port}'"
    )
    tunnel = listed_tunnel(lab, host.connection(proxyCommand=command))
    session.unlink()
    assert_fails(tunnel, "proxy command")
