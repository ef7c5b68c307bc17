"""Only real request heads are read as HTTP: not bodies, and nothing after an upgrade.

What the tunnel took for the request shows when the link is cut: a read of a network is then held
in silence, and a change is answered with a 502.
"""

import io
import json
import socket
import tarfile
import uuid

import pytest
from lab.docker_cli import DockerCli
from lab.raw_http import head, reply, reply_head, send, stays_silent, write
from lab.relay import Relay
from lab.streams import connect, read_to_end, serves

JSON = "Content-Type: application/json"
NETWORK_READ = head("GET", "/networks/backend")
LOOKALIKES = {"post": b"POST /x y\n", "network": b"GET /networks/x y\n", "head": NETWORK_READ}
each_lookalike = pytest.mark.parametrize("text", LOOKALIKES.values(), ids=LOOKALIKES)
both_framings = pytest.mark.parametrize("framing", ["length", "chunked"])


@pytest.fixture
def relay(lab, host):
    return Relay(lab, host)


@pytest.fixture
def tunnel(open_tunnel, relay, docker):
    tunnel = open_tunnel(relay.connection())
    assert serves(tunnel)
    tunnel.plugin.engine.wait_for("forwarding Docker's socket directly")
    return tunnel


def create(docker, path, **settings):
    status, body = docker.request("POST", path, json.dumps(settings).encode())
    assert status == 201, body
    return json.loads(body)["Id"]


def run_container(docker, script, **settings):
    settings |= {"Image": "busybox", "HostConfig": {"NetworkMode": "none"}}
    container = create(docker, "/containers/create", Cmd=["sh", "-c", script], **settings)
    assert docker.request("POST", f"/containers/{container}/start")[0] == 204
    return container


@pytest.fixture(scope="module")
def box(shared_docker):
    return run_container(shared_docker, "sleep 100000")


@pytest.fixture
def file():
    """A path that no container has yet."""
    return f"/{uuid.uuid4().hex}"


def contents(docker, container, file):
    status, body = docker.request("GET", f"/containers/{container}/archive?path={file}")
    assert status == 200, body
    with tarfile.open(fileobj=io.BytesIO(body)) as tar:
        return tar.extractfile(tar.next()).read()


def framed(framing, *pieces):
    """The header for a body, and writes of which one starts with each piece."""
    if framing == "length":
        return f"Content-Length: {sum(map(len, pieces))}", list(pieces)
    writes = [part for piece in pieces for part in (b"%x\r\n" % len(piece), piece + b"\r\n")]
    return "Transfer-Encoding: chunked", [*writes, b"0\r\n\r\n"]


@each_lookalike
@pytest.mark.parametrize("target", [{}, {"command": "docker"}], ids=["default", "dial-stdio"])
def test_the_input_of_docker_exec_is_not_http(lab, open_tunnel, docker, box, file, target, text):
    tunnel = open_tunnel(docker=target)
    cli = DockerCli(tunnel, lab.folder("home"))
    assert cli.run("exec", "-i", box, "sh", "-c", f"cat >{file}", stdin=text) == b""
    assert contents(docker, box, file) == text
    assert not tunnel.plugin.engine.messages("WARNING")


@each_lookalike
@pytest.mark.parametrize("way", ["exec", "attach"])
@pytest.mark.parametrize(
    "upgrade", [["Connection: Upgrade", "Upgrade: tcp"], []], ids=["101", "200"]
)
def test_a_hijacked_connection_is_not_http(tunnel, docker, box, file, way, upgrade, text):
    script = f"cat >{file}"
    if way == "exec":
        streams = {"AttachStdin": True, "AttachStdout": True}
        started = create(docker, f"/containers/{box}/exec", Cmd=["sh", "-c", script], **streams)
        container, path, body = box, f"/exec/{started}/start", b"{}"
    else:
        container = run_container(docker, script, OpenStdin=True, StdinOnce=True)
        path, body = f"/containers/{container}/attach?stream=1&stdin=1&stdout=1", b""
    with connect(tunnel) as stream:
        write(stream, head("POST", path, JSON, f"Content-Length: {len(body)}", *upgrade) + body)
        assert reply_head(stream).split()[1] == (b"101" if upgrade else b"200")
        write(stream, text)
        stream.shutdown(socket.SHUT_WR)
        assert read_to_end(stream) == b""
    assert contents(docker, container, file) == text
    assert not tunnel.plugin.engine.messages("WARNING")


@both_framings
def test_a_body_arrives_untouched(tunnel, docker, box, file, framing):
    texts = [*LOOKALIKES.values(), b"0\r\n\r\n", head("POST", "/x", "Upgrade: tcp")]
    entry = tarfile.TarInfo(file[1:])
    entry.size = sum(map(len, texts))
    header, writes = framed(framing, entry.tobuf(), *texts, bytes(-entry.size % 512 + 1024))
    with connect(tunnel) as stream:
        write(stream, head("PUT", f"/containers/{box}/archive?path=/", header), *writes)
        assert reply(stream) == (200, b"")
    assert contents(docker, box, file) == b"".join(texts)


@both_framings
def test_a_body_is_not_taken_for_a_network_read(tunnel, relay, framing):
    header, writes = framed(framing, NETWORK_READ)
    with connect(tunnel) as stream:
        send(stream, "/_ping")
        assert reply(stream) == (200, b"OK")
        relay.go_silent()
        write(stream, head("POST", "/volumes/create", JSON, header), *writes)
        relay.cut()
        assert reply(stream)[0] == 502


@both_framings
def test_nor_is_a_body_that_follows_words_of_the_daemon(tunnel, relay, framing):
    header, writes = framed(framing, NETWORK_READ)
    request = head("POST", "/volumes/create", JSON, header, "Expect: 100-continue")
    text_at = next(index for index, each in enumerate(writes) if each.startswith(NETWORK_READ))
    with connect(tunnel) as stream:
        write(stream, request + b"".join(writes[:text_at]))
        assert reply_head(stream).split()[1] == b"100"
        relay.go_silent()
        write(stream, *writes[text_at:])
        relay.cut()
        # Either is an error to the client. Being held would time out here.
        assert read_to_end(stream)[:12] in {b"", b"HTTP/1.1 502"}


@both_framings
def test_a_request_after_a_body_is_recognised(tunnel, relay, framing):
    header, writes = framed(framing, b'{"Labels": {"text": "', b"POST /x y", b'"}}')
    with connect(tunnel) as network, connect(tunnel) as change:
        for stream in (network, change):
            write(stream, head("POST", "/volumes/create", JSON, header), *writes)
            status, body = reply(stream)
            assert (status, json.loads(body)["Labels"]) == (201, {"text": "POST /x y"})
        relay.go_silent()
        write(network, NETWORK_READ)
        send(change, "/volumes/data", "DELETE")
        relay.cut()
        assert reply(change)[0] == 502
        assert stays_silent(network)


def in_pieces(request):
    """Cut inside the method, the path, a header and the blank line."""
    return request[:2], request[2:14], request[14:-8], request[-8:-1], request[-1:]


def test_a_head_may_come_in_pieces(tunnel, relay):
    with connect(tunnel) as network, connect(tunnel) as change:
        for stream in (network, change, network, change):
            write(stream, *in_pieces(head("GET", "/_ping")))
            assert reply(stream) == (200, b"OK")
        relay.go_silent()
        write(network, *in_pieces(NETWORK_READ))
        write(change, *in_pieces(head("DELETE", "/volumes/data")))
        relay.cut()
        assert stays_silent(network)
        assert reply(change)[0] == 502
