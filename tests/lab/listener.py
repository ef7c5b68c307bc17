"""A loopback TCP server with a thread for each client: the base of relays and proxies."""

import contextlib
import socket
import struct
import threading
from collections.abc import Callable

Handler = Callable[[socket.socket], None]


class Listener:
    """Hands each client to `handler`, which may change at any time. Port 0 picks a free one."""

    def __init__(self, address: str, port: int, handler: Handler) -> None:
        self.address = address
        self.port = port
        self.handler = handler
        self.connections = 0
        self._open: set[socket.socket] = set()
        self._server: tuple[socket.socket, threading.Thread] | None = None
        self.listen()

    def listen(self) -> None:
        if self._server is None:
            server = self.bind(backlog=512)
            thread = threading.Thread(target=self._accept, args=[server], daemon=True)
            self._server = server, thread
            thread.start()

    def bind(self, backlog: int) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
        server = socket.create_server((self.address, self.port), family=family, backlog=backlog)
        self.port = server.getsockname()[1]
        return server

    def stop_listening(self) -> None:
        """Open connections stay."""
        if self._server is not None:
            (server, thread), self._server = self._server, None
            server.shutdown(socket.SHUT_RDWR)
            thread.join()
            server.close()

    def clients(self) -> set[socket.socket]:
        return self._open.copy()

    def cut(self) -> None:
        """Ends every open connection."""
        for client in self.clients():
            _shut(client, socket.SHUT_RDWR)

    def close(self) -> None:
        self.stop_listening()
        self.cut()

    def _accept(self, server: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = server.accept()
                self._open.add(client)
                handler = self.handler
                self.connections += 1
                threading.Thread(target=self._serve, args=[handler, client], daemon=True).start()

    def _serve(self, handler: Handler, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            handler(client)
        self._open.discard(client)


def splice(
    client: socket.socket, upstream: socket.socket, passes: Callable[[], bool] = lambda: True
) -> None:
    """Copies both ways, half-closes included. Whatever comes while `passes` is false is lost."""

    def copy(source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if passes():
                    sink.sendall(data)
        if passes():
            _shut(sink, socket.SHUT_WR)

    with upstream:
        answers = threading.Thread(target=copy, args=[upstream, client], daemon=True)
        answers.start()
        copy(client, upstream)
        if passes():
            answers.join()
        _shut(upstream, socket.SHUT_RDWR)


def reset(client: socket.socket) -> None:
    """A handler that ends the connection with a TCP reset."""
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def says(text: bytes = b"", *, then_closes: bool = False) -> Handler:
    """A handler that sends the text and no more, and reads until the client leaves."""

    def handler(client: socket.socket) -> None:
        client.sendall(text)
        if then_closes:
            client.shutdown(socket.SHUT_WR)
        while client.recv(1 << 16):
            pass

    return handler


def repeats(text: bytes) -> Handler:
    """A handler that sends the text for ever."""

    def handler(client: socket.socket) -> None:
        while True:
            client.sendall(text)

    return handler


def _shut(connection: socket.socket, how: int) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(how)
