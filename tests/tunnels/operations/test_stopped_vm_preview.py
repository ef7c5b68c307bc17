"""A preview does not hold its user for two minutes while the VM is stopped."""

import re
import time
from http import HTTPStatus
from threading import Timer

import pytest
from lab.application import machines_stack
from lab.login_gate import LoginGate
from lab.relay import Relay
from lab.tools import tool

pytestmark = [pytest.mark.cli, pytest.mark.scenario]


def seconds_waited(message):
    return int(re.search(r"timed out after (\d+) s", message)[1])


def test_the_preview_fails_soon_and_names_the_way_out(lab, cloud):
    stack = machines_stack(lab, cloud)
    stack.run("up", "--skip-preview")
    cloud.vm("app").sshd.stop()

    failed = stack.run("preview", fails=True)
    assert seconds_waited(failed.output) < 20
    assert "pulumi up --skip-preview" in failed.output


def test_a_host_that_drops_packets_is_waited_for_only_once(lab):
    relay = Relay(lab, lab.machine(docker=True))
    tunnel = lab.tunnel(relay.connection())
    tunnel.plugin.invoke("awaitListener", {}, preview=True)
    relay.drop()
    assert tunnel.docker.request("GET", "/_ping")[0] == HTTPStatus.BAD_GATEWAY
    assert seconds_waited(tunnel.plugin.engine.wait_for("timed out", "ERROR")) < 20

    # Docker's client pings a second time, and another attempt would take 15 s more.
    relay.forward()
    assert tunnel.docker.request("GET", "/_ping")[0] == HTTPStatus.BAD_GATEWAY


@pytest.mark.parametrize(
    ("inputs", "preview"), [({"reconnectSeconds": 60}, True), ({}, False)], ids=["set", "update"]
)
def test_otherwise_the_tunnel_goes_on_waiting(lab, inputs, preview):
    machine = lab.machine(docker=True)
    tunnel = lab.tunnel(machine.connection(), **inputs)
    tunnel.plugin.invoke("awaitListener", {}, preview=preview)
    machine.sshd.stop()
    late = Timer(13, machine.sshd.start)
    late.start()
    lab.callback(late.join)
    assert tunnel.docker.request("GET", "/_ping")[0] == HTTPStatus.OK


def test_a_proxy_command_that_finds_nothing_is_a_stopped_vm_too(lab):
    machine = lab.machine(docker=True)
    tunnel = lab.tunnel(machine.connection(proxyCommand=f"{tool('busybox')} nc %h %p"))
    tunnel.plugin.invoke("awaitListener", {}, preview=True)
    machine.sshd.stop()
    assert tunnel.docker.request("GET", "/_ping")[0] == HTTPStatus.BAD_GATEWAY
    assert seconds_waited(tunnel.plugin.engine.wait_for("timed out", "ERROR")) < 20


def test_a_preview_still_waits_for_a_slow_login(lab):
    machine = lab.machine(docker=True, sshd_config=["UsePAM yes"])
    gate = LoginGate(lab, machine, keys=True)
    tunnel = lab.tunnel(machine.connection(perDialTimeout=60))
    tunnel.plugin.invoke("awaitListener", {}, preview=True)
    gate.action = lambda: time.sleep(13)
    assert tunnel.docker.request("GET", "/_ping")[0] == HTTPStatus.OK
