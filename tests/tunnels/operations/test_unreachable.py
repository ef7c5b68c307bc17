"""A host that no longer answers: state stays whole, and the way out that is printed works."""

import contextlib
import re
import shlex
import socket

import pytest
from lab.hints import Hint
from lab.listener import Listener, says

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

VARIABLE = "PULUMI_SSH_DELETE_UNREACHABLE"
NO_DAEMON = "failed to connect to any docker daemon"


def test_a_host_that_moves_is_firewalled_and_is_deleted(lab, stack, cloud):
    stack.settings["tunnel"] = {"reconnectSeconds": 3}
    stack.run("up", "--skip-preview")
    server = cloud.vm()
    containers, docker_ids = server.docker.containers(), stack.ids("docker:")

    old_address = server.address
    server.move()
    failed = fails_with_state_whole(stack, "up")
    assert f"names the host {old_address}" in failed.output
    assert NO_DAEMON in failed.output
    Hint("The stack's state is whole").is_in(tunnels_error(failed))
    take_way_out(stack, failed, "has a new address")
    assert (server.docker.containers(), stack.ids("docker:")) == (containers, docker_ids)

    cloud.open_firewall = close_firewall(lab, server)
    stack.settings["vm"]["firewall"] = "open"
    failed = fails_with_state_whole(stack, "up")
    assert f"names the host {server.address}" in failed.output
    assert "nothing answered" in failed.output
    take_way_out(stack, failed, "firewalled")
    assert (server.docker.containers(), stack.ids("docker:")) == (containers, docker_ids)

    cloud.lose()
    take_way_out(stack, fails_with_state_whole(stack, "refresh"), "should come back")
    assert_deployed(stack, cloud.vm())


def test_a_deleted_host_with_the_options_for_replacing_a_vm(lab, stack, cloud):
    stack.settings |= {"tunnel": {"reconnectSeconds": 3}, "followServer": True}
    stack.run("up", "--skip-preview")
    cloud.lose()
    take_way_out(stack, fails_with_state_whole(stack, "up"), "should come back")
    assert_deployed(stack, cloud.vm())

    # A load balancer hides that the machine behind it is gone, so the variable is no way out.
    server = cloud.vm()
    cloud.lose()
    lab.callback(Listener(server.address, server.port, says(then_closes=True)).close)
    failed = fails_with_state_whole(stack, "destroy")
    assert VARIABLE not in failed.output
    take_way_out(stack, failed, "gone for good", "--yes")
    assert stack.names("ssh:") == stack.names("docker:") == []
    assert stack.names("cloud:") == ["server"]
    stack.run("destroy")
    assert stack.resources() == []


def test_a_key_in_state_that_no_longer_works(lab, stack, cloud):
    stack.settings |= {"tunnel": {"reconnectSeconds": 3}, "vmOptions": {"retainOnDelete": True}}
    stack.run("up", "--skip-preview")
    server, key = cloud.vm(), lab.new_key()
    server.accounts.authorize(key)
    stack.settings["privateKey"] = key.private

    rejected = fails_with_state_whole(stack, "destroy", environment={VARIABLE: server.address})
    assert "accepted none of our keys" in rejected.output
    assert VARIABLE not in rejected.output
    assert_deployed(stack, server)

    Hint("use the credentials in state").is_in(tunnels_error(rejected))
    (flag,) = set(re.findall(r"or add `(--[\w-]+)`", rejected.output))
    stack.run("destroy", flag)
    assert stack.resources() == []
    assert server.docker.containers() == {}
    assert server.docker.networks() == server.docker.volumes() == set()


def test_destroy_spares_a_stranger_at_the_address_of_a_deleted_host(lab, stack, cloud):
    """No resource has `deletedWith` here, so each one's delete goes to the tunnel."""
    stack.settings["tunnel"] = {"reconnectSeconds": 3}
    stack.run("up", "--skip-preview")
    server = cloud.vm()
    cloud.lose()
    stranger = lab.machine(docker=True)
    stranger.move(server.address)
    stranger.docker.create_network("backend")
    stranger.docker.post("/volumes/create", b'{"Name": "data"}')
    failed = fails_with_state_whole(stack, "destroy")
    assert "the host key is not the one recorded in state" in failed.output
    destroyed = take_way_out(stack, failed, "gone for good")
    assert "treated as an empty Docker daemon" in destroyed.output
    assert stack.resources() == []
    assert (stranger.docker.networks(), stranger.docker.volumes()) == ({"backend"}, {"data"})
    assert stranger.sshd.logins() == 0


def tunnels_error(operation):
    return next(
        each["message"] for each in operation.messages() if "cannot connect" in each["message"]
    )


def fails_with_state_whole(stack, *args, environment=None):
    before = stack.ids()
    failed = stack.run(*args, environment=environment, fails=True)
    assert "SSH tunnel server cannot connect" in failed.output
    assert stack.ids() == before
    return failed


def take_way_out(stack, failed, situation, *flags):
    """Runs the command that the failed operation printed for the situation, as a shell would."""
    (command,) = set(re.findall(rf"(?m)^ *if it [^:]*{situation}[^:]*: (.+)$", failed.output))
    words = shlex.split(command)
    start = words.index("pulumi")
    environment = dict(word.split("=", 1) for word in words[:start])
    return stack.run(*words[start + 1 :], *flags, environment=environment)


def close_firewall(lab, machine):
    """Leaves SYNs unanswered, by way of a full backlog. Returns the function that undoes it."""
    machine.sshd.stop()
    rules = lab.enter_context(contextlib.ExitStack())
    address = (machine.address, machine.port)
    rules.enter_context(socket.create_server(address, backlog=0))
    rules.enter_context(socket.create_connection(address))

    def reopen():
        rules.close()
        machine.sshd.start()

    return reopen


def assert_deployed(stack, machine):
    docker = machine.docker
    (container_id,) = stack.ids("docker:index/container").values()
    assert docker.containers() == {"web": container_id}
    assert (docker.networks(), docker.volumes()) == ({"backend"}, {"data"})
    assert docker.get("/networks/backend")["Id"] in stack.ids("docker:").values()
    assert stack.outputs()["serverHostKey"] == machine.host_key.public
