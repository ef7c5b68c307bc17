"""HTTP on a Docker tunnel's socket, for tests that choose each write."""

import fcntl
import http.client
import select
import socket
import termios

from .waiting import wait_until


def head(method: str, path: str, *headers: str) -> bytes:
    lines = [f"{method} /v1.41{path} HTTP/1.1", "Host: docker", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def write(stream: socket.socket, *pieces: bytes) -> None:
    """Sends each piece once the plugin has read the one before, so that they arrive apart."""
    for piece in pieces:
        stream.sendall(piece)
        wait_until(
            lambda: fcntl.ioctl(stream, termios.TIOCOUTQ, bytes(4)) == bytes(4), "it to be read"
        )


def send(stream: socket.socket, path: str, method: str = "GET") -> None:
    write(stream, head(method, path))


def reply(stream: socket.socket) -> tuple[int, bytes]:
    with http.client.HTTPResponse(stream) as response:
        response.begin()
        return response.status, response.read()


def reply_head(stream: socket.socket) -> bytes:
    """Reads up to the blank line, and not a byte more."""
    received = b""
    while not received.endswith(b"\r\n\r\n"):
        byte = stream.recv(1)
        assert byte, f"the stream ended after {received!r}"
        received += byte
    return received


def stays_silent(stream: socket.socket) -> bool:
    return select.select([stream], [], [], 1.5)[0] == []
