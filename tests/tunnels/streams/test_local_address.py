"""A tunnel's address: kept for life, shared with siblings and never with strangers."""

import shutil
import socket
from pathlib import Path

import pytest
from lab import PluginError, wait_until
from lab.lab import unused_port
from lab.raw_http import reply, send
from lab.streams import ask, connect, echoes, read_to_end, serves


def test_it_stays_across_updates_and_moves_only_with_local_port(lab, open_tunnel, host, service):
    tunnel = open_tunnel(**service.target("tcp"))
    address = tunnel.local_address
    assert address[0] == "127.0.0.1"
    assert 1024 <= address[1] < 32768, "below the ephemeral range"
    assert tunnel.docker_host == f"tcp://127.0.0.1:{address[1]}"

    key = lab.new_key()
    host.accounts.authorize(host.key, key)
    other = lab.machine()
    for changes in [
        {"connection": host.connection(privateKey=key.private)},
        {"tcp": None} | service.target("socket"),
        {"socket": None} | service.target("stdio"),
        {"localPort": address[1]},
        {"localPort": None},
        {"connection": other.connection(), "triggers": ["new"], "stdio": None}
        | service.target("tcp"),
    ]:
        assert not tunnel.plugin.diff(tunnel.target, tunnel.inputs | changes).replaces
        tunnel.update(**changes)
        assert tunnel.local_address == address, changes.keys()
        assert serves(tunnel)
    assert other.sshd.logins() == 2

    port = unused_port()
    tunnel.update(localPort=port)
    assert tunnel.local_address == ("127.0.0.1", port)
    assert serves(tunnel)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)


def test_a_docker_socket_stays_across_updates(lab, open_tunnel, host, docker):
    tunnel = open_tunnel()
    docker_host = tunnel.docker_host
    assert tunnel.local_address == (docker_host.removeprefix("unix://"), 0)
    key = lab.new_key()
    host.accounts.authorize(key)
    for changes in [
        {"connection": host.connection(privateKey=key.private)},
        {"docker": {"command": "docker"}},
        {"docker": {"socketPath": "/run/docker.sock"}},
    ]:
        tunnel.update(**changes)
        assert tunnel.docker_host == docker_host
        assert tunnel.docker.daemon_id() == docker.daemon_id()


def delete_folder_of(address):
    # The plugin may start to fill the folder again before it is gone.
    shutil.rmtree(address.parent, ignore_errors=True)
    wait_until(address.exists, "the address to come back", timeout=30)


@pytest.mark.usefixtures("docker")
def test_a_deleted_socket_is_made_again_with_a_warning(open_tunnel):
    tunnel = open_tunnel()
    address = Path(tunnel.docker.path)
    with connect(tunnel) as stream:
        for _ in range(2):
            send(stream, "/_ping")
            assert reply(stream) == (200, b"OK"), "an open stream goes on"
            delete_folder_of(address)
            assert serves(tunnel)
    tunnel.plugin.engine.wait_for("was deleted", "WARNING")
    assert address.parent.stat().st_mode & 0o777 == 0o700
    tunnel.plugin.close()
    assert not address.parent.exists()


@pytest.mark.usefixtures("docker")
def test_two_processes_share_a_deleted_socket_again(open_tunnel):
    tunnel = open_tunnel()
    address, sibling = Path(tunnel.docker.path), tunnel.listen()
    delete_folder_of(address)
    for plugin in (tunnel.plugin, sibling):
        plugin.engine.wait_for("was deleted", "WARNING")
    sibling.close()
    wait_until(address.exists, "the address to lead to the one that stays", timeout=30)
    assert serves(tunnel)


@pytest.mark.parametrize("leaver", [0, 1], ids=["earlier", "later"])
def test_two_processes_share_it_and_either_may_leave(open_tunnel, service, leaver):
    tunnel = open_tunnel(**service.target("tcp"))
    with ask(tunnel, "echo") as stream:
        listeners = [tunnel.plugin, tunnel.listen()]
        assert echoes(stream), "a sibling's arrival breaks no stream"
    assert all(serves(tunnel) for _ in range(10))
    listeners.pop(leaver).close()
    assert all(serves(tunnel) for _ in range(10))
    listeners.pop().close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(tunnel.local_address)


def test_it_can_be_bound_again_at_once_after_a_kill(open_tunnel, service):
    tunnel = open_tunnel(**service.target("tcp"))
    with ask(tunnel, "echo"):
        tunnel.plugin.process.kill()
        tunnel.reopen()
    assert serves(tunnel)


def test_a_second_stack_cannot_take_the_same_port(open_tunnel, service):
    port = unused_port()
    first = open_tunnel(stdio={"command": "echo first"}, localPort=port)
    with pytest.raises(PluginError, match=rf"(?s){port}.*`localPort`"):
        open_tunnel(**service.target("tcp"), localPort=port)
    for _ in range(10):
        with connect(first) as stream:
            assert read_to_end(stream) == b"first\n"


@pytest.mark.parametrize("reuse_port", [False, True], ids=["plain", "SO_REUSEPORT"])
def test_a_port_that_a_stranger_took_is_an_error(open_tunnel, service, reuse_port):
    tunnel = open_tunnel(**service.target("tcp"))
    tunnel.plugin.close()
    with (
        socket.create_server(tunnel.local_address, reuse_port=reuse_port),
        pytest.raises(PluginError, match=rf"(?s){tunnel.local_address[1]}.*`localPort`"),
    ):
        tunnel.listen()
    tunnel.reopen()
    assert serves(tunnel)
