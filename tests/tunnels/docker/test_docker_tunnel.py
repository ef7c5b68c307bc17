"""The Docker tunnel's listener, without the CLI."""

import json
from pathlib import Path

import pytest
from lab import CloudInit, in_background, wait_until


@pytest.fixture
def host(lab):
    return lab.machine(docker=True)


def test_it_dials_for_the_first_client_and_leaves_nothing(lab, host):
    tunnel = lab.tunnel(host.connection())
    assert host.sshd.connections() == 1, "only the wait has dialled"
    for _ in range(3):
        assert tunnel.docker.daemon_id() == host.docker.daemon_id()
    assert host.sshd.logins() == 2

    tunnel.plugin.close()
    assert not Path(tunnel.docker.path).parent.exists()
    wait_until(lambda: not host.sshd.session_processes(), "the remote commands to end")


def test_it_waits_for_an_installed_cloud_init_unless_told_not_to(lab, host, plugin):
    cloud_init = CloudInit(host)
    cloud_init.run()
    inputs = {"connection": host.connection()}
    plugin.create("TunnelTarget", inputs | {"until": {"cloudInit": False}})

    wait = in_background(lambda: plugin.create("TunnelTarget", inputs))
    plugin.engine.wait_for("cloud-init is still running")
    assert not wait.done()
    cloud_init.finish()
    assert wait.result().outputs["hostKey"] == host.host_key.public


def test_clients_are_held_while_sshd_is_away(lab, host):
    tunnel = lab.tunnel(host.connection())
    host.sshd.stop()
    held = in_background(tunnel.docker.daemon_id)
    tunnel.plugin.engine.wait_for("refused")
    host.sshd.start()
    assert held.result() == host.docker.daemon_id()


def test_cancel_leaves_a_working_tunnel_open(lab, host):
    tunnel = lab.tunnel(host.connection())
    daemon = tunnel.docker.daemon_id()
    tunnel.plugin.cancel()
    assert tunnel.docker.daemon_id() == daemon


@pytest.mark.parametrize("leaver", [0, 1], ids=["earlier", "later"])
def test_either_of_two_listeners_may_leave_first(lab, host, leaver):
    tunnel = lab.tunnel(host.connection())
    listeners = [tunnel.plugin, tunnel.listen()]
    listeners.pop(leaver).close()
    assert tunnel.docker.daemon_id() == host.docker.daemon_id()
    listeners.pop().close()
    assert not Path(tunnel.docker.path).parent.exists()


def test_another_machine_at_the_address_is_refused_until_triggers_change(lab, host):
    tunnel = lab.tunnel(host.connection(), triggers=["first"])
    docker_host = tunnel.docker_host
    host.destroy()
    other = lab.machine(docker=True)
    other.move(host.address)

    status, body = tunnel.docker.request("GET", "/info")
    assert status == 502
    assert "host key" in json.loads(body)["message"]
    for machine in (host, other):
        tunnel.plugin.engine.wait_for(machine.host_key.fingerprint)
    assert "publickey" not in other.sshd.log(), "no credentials were sent"

    tunnel.update(triggers=["second"])
    assert tunnel.docker_host == docker_host
    assert tunnel.docker.daemon_id() == other.docker.daemon_id()


def test_a_host_declared_gone_answers_as_an_empty_daemon_does(lab, host):
    requests = [
        ("GET", "/containers/json?all=1"),
        ("GET", "/containers/web/json"),
        ("GET", "/networks/backend"),
        ("GET", "/volumes/data"),
        ("DELETE", "/containers/web?force=1"),
        ("DELETE", "/networks/backend"),
        ("DELETE", "/volumes/data"),
        ("DELETE", "/volumes/data?force=1"),
    ]
    real = {each: host.docker.request(*each)[0] for each in requests}
    tunnel = lab.tunnel(host.connection(), reconnectSeconds=1)
    host.destroy()
    tunnel.reopen({"PULUMI_SSH_DELETE_UNREACHABLE": host.address})
    assert {each: tunnel.docker.request(*each)[0] for each in requests} == real
    assert tunnel.docker.request("POST", "/volumes/create", b"{}")[0] == 502
