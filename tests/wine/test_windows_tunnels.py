"""Tunnels of the Windows build."""

import http.client
import random
import re
import socket
import ssl

import pytest
from lab import PluginError, wait_until
from lab.streams import StreamService, ask, echoes, read_to_end, serves
from lab.values import Secret
from windows import http_request

pytestmark = pytest.mark.wine


def reveal(value):
    if isinstance(value, dict):
        return {name: reveal(each) for name, each in value.items()}
    return reveal(value.value) if isinstance(value, Secret) else value


@pytest.fixture
def host(lab):
    return lab.machine(docker=True)


def test_docker_answers_on_a_named_pipe(lab, windows, host):
    tunnel = lab.tunnel(host.connection())
    assert re.fullmatch(r"npipe:////\./pipe/pulumi-ssh-[0-9a-f]+", tunnel.docker_host)
    assert windows.request(tunnel, "POST /networks/create", b'{"Name": "web"}')[0] == 201
    assert host.docker.networks() == {"web"}

    # Far more than the pipe's buffers hold, in each direction.
    status, image = windows.request(tunnel, "GET /images/busybox/get")
    assert (status, len(image) > 1 << 20) == (200, True)
    assert b"Loaded image: busybox" in windows.request(tunnel, "POST /images/load", image)[1]


def test_a_request_whose_client_left_while_held_is_dropped(lab, windows, host):
    tunnel = lab.tunnel(host.connection())
    host.sshd.stop()
    client = windows.pipes("dial", tunnel.local_address[0])
    client.stdin.write(http_request("POST /volumes/create", b'{"Name": "unwanted"}'))
    client.stdin.flush()
    tunnel.plugin.engine.wait_for("refused")
    client.kill()
    client.wait()
    host.sshd.start()
    assert windows.request(tunnel, "POST /volumes/create", b'{"Name": "wanted"}')[0] == 201
    assert host.docker.volumes() == {"wanted"}


@pytest.mark.parametrize("leaver", [0, 1], ids=["first", "second"])
def test_two_processes_share_the_pipe(lab, windows, host, leaver):
    tunnel = lab.tunnel(host.connection())
    plugins = [tunnel.plugin, tunnel.listen()]
    assert windows.request(tunnel, "GET /_ping") == (200, b"OK")
    plugins[leaver].close()
    assert windows.request(tunnel, "GET /_ping") == (200, b"OK")


def test_the_end_of_stdin_leaves_nothing(lab, windows, host):
    tunnel = lab.tunnel(host.connection())
    events = windows.pipes("dial", tunnel.local_address[0])
    events.stdin.write(b"GET /events HTTP/1.1\r\nHost: docker\r\n\r\n")
    events.stdin.flush()
    assert b" 200 " in events.stdout.readline()

    tunnel.plugin.close()
    assert (tunnel.plugin.process.returncode, tunnel.plugin.stderr()) == (0, "")
    assert events.wait(timeout=60) == 0
    assert windows.pipes("dial", tunnel.local_address[0]).wait(timeout=60) == 1
    wait_until(lambda: not host.sshd.session_processes(), "the SSH sessions to end")


def test_a_tcp_tunnel_carries_bytes_and_a_half_close(lab, machine):
    tunnel = lab.tunnel(machine.connection(), **StreamService(machine).target("tcp"))
    with ask(tunnel, "echo") as client:
        assert echoes(client, random.Random(1).randbytes(1 << 20))
    with ask(tunnel, "late") as client:
        client.sendall(b"last words")
        client.shutdown(socket.SHUT_WR)
        assert read_to_end(client) == b"last words"


def test_a_second_process_takes_over_the_port(lab, machine):
    tunnel = lab.tunnel(machine.connection(), **StreamService(machine).target("tcp"))
    tunnel.listen()
    assert serves(tunnel)
    tunnel.plugin.close()

    def taken_over():
        with socket.socket() as client:
            return client.connect_ex(tunnel.local_address) == 0

    wait_until(taken_over, "the second process to listen")
    assert serves(tunnel)


def test_a_strangers_port_is_an_error(lab, machine):
    target = StreamService(machine).target("tcp")
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        port = stranger.getsockname()[1]
        with pytest.raises(PluginError, match=f"stop what is using port {port}"):
            lab.tunnel(machine.connection(), localPort=port, **target)


def test_the_tls_tunnel_demands_its_certificate(lab, windows, host):
    tunnel = lab.tunnel(host.connection(), docker={"listen": "tcp"})
    outputs = reveal(tunnel.target.outputs)
    context = ssl.create_default_context(cadata=outputs["caMaterial"])

    def ping():
        connection = http.client.HTTPSConnection(*tunnel.local_address, context=context, timeout=60)
        try:
            connection.request("GET", "/_ping")
            return connection.getresponse().read()
        finally:
            connection.close()

    with pytest.raises((ssl.SSLError, ConnectionError)):
        ping()
    identity = windows.folder / "client.pem"
    identity.write_text(outputs["certMaterial"] + outputs["keyMaterial"])
    context.load_cert_chain(identity)
    assert ping() == b"OK"


def test_an_address_made_on_unix_names_the_way_out(lab, host):
    tunnel = lab.tunnel(host.connection())
    recorded = reveal(tunnel.target.outputs["tunnel"])
    recorded["address"]["kind"] = "unix"
    with pytest.raises(PluginError, match=r"(?s)made on Linux or macOS.*docker\.listen"):
        lab.plugin(config={"tunnelV1": {"recorded": recorded, "inputs": tunnel.inputs}})
