"""The network between the plugin and a machine, with the ways in which it goes wrong."""

import contextlib
import math
import select
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from .lab import Lab
from .listener import Handler, Listener, reset, says, splice
from .machine import Machine, new_address


class Hold:
    """A connection that stops after some bytes, and whose end at the server stays open."""

    def __init__(self) -> None:
        self.reached = threading.Event()
        self._decided, self._ended = threading.Event(), threading.Event()
        self._delivers = False

    def end(self, *, deliver: bool) -> None:
        """Closes the connection, after the server has got what was held back, if it is to."""
        self._delivers = deliver
        self._decided.set()
        assert not self.reached.is_set() or self._ended.wait(60)

    def hold(self, client: socket.socket, upstream: socket.socket) -> None:
        self.reached.set()
        held, ends = b"", [client]
        while (ready := select.select(ends, [], [], 0.01)[0]) or not self._decided.is_set():
            data = b""
            with contextlib.suppress(OSError):
                data = client.recv(1 << 16) if ready else b""
            held += data
            ends = [] if ready and not data else ends
        with contextlib.suppress(OSError):
            if self._delivers:
                upstream.sendall(held)
                # sshd reads nothing more once it has seen the end of its input.
                while select.select([upstream], [], [], 0.3)[0] and upstream.recv(1 << 16):
                    pass
        self._ended.set()


class Relay:
    """Has an address of its own, and forwards to the machine's sshd until told otherwise.

    `forward`, `refuse`, `drop`, `delay`, `answer` and `limit` choose what new connections meet.
    """

    def __init__(self, lab: Lab, machine: Machine, address: str | None = None) -> None:
        self.machine = machine
        self.limited = 0
        self._arrivals: list[float] = []
        self._silenced: set[socket.socket] = set()
        self._plugs: list[socket.socket] = []
        port = 0 if address else machine.port
        self._listener = Listener(address or new_address(), port, self._forward)
        self.address = self._listener.address
        self.port = self._listener.port
        lab.callback(self.close)

    def connection(self, **changes: Any) -> dict[str, Any]:
        """The machine's `connection` input, by way of this relay."""
        return self.machine.connection(**{"host": self.address, "port": self.port} | changes)

    def connections(self) -> int:
        """How many connections it has accepted. Refused and dropped ones never reach it."""
        return self._listener.connections

    def open_connections(self) -> int:
        return len(self._listener.clients())

    def forward(self) -> None:
        self.answer(self._forward)

    def answer(self, handler: Handler) -> None:
        """Serves new connections by a handler, such as those in `listener`."""
        self._unplug()
        self._listener.handler = handler
        self._listener.listen()

    def refuse(self) -> None:
        """Closes the port."""
        self._unplug()
        self._listener.stop_listening()

    def drop(self) -> None:
        """Leaves SYNs unanswered, as a firewall does: the kernel does so when a backlog is full."""
        self.refuse()
        full = self._listener.bind(backlog=0)
        self._plugs = [full, socket.create_connection((self.address, self.port))]

    def delay(self, seconds: float) -> None:
        """Forwards each new connection after a pause."""

        def handler(client: socket.socket) -> None:
            time.sleep(seconds)
            self._forward(client)

        self.answer(handler)

    def limit(self, connections: int = 6, seconds: float = 30) -> None:
        """As `ufw limit`: turns away the sixth connection in 30 s, and counts those too.

        It resets them, since a closed port could not count. `limited` says how many.
        """

        def handler(client: socket.socket) -> None:
            now = time.monotonic()
            self._arrivals.append(now)
            if sum(now - at <= seconds for at in self._arrivals) < connections:
                self._forward(client)
            else:
                self.limited += 1
                reset(client)

        self.answer(handler)

    def cut_next_after(
        self,
        limit: float,
        *,
        downstream: bool = False,
        hold: Hold | None = None,
        then: Callable[[], None] | None = None,
    ) -> list[int]:
        """Ends or holds the next connection after that many bytes one way, and forwards later ones.

        Returns the bytes of that connection so far, to the server and from it.
        """
        carried = [0, 0]

        def handler(client: socket.socket) -> None:
            (then or self.forward)()
            with socket.create_connection((self.machine.address, self.machine.port)) as upstream:
                ends = [client, upstream]
                while carried[downstream] < limit:
                    way = ends.index(select.select(ends, [], [])[0][0])
                    room = limit - carried[way] if way == downstream else math.inf
                    if not (data := ends[way].recv(int(min(room, 1 << 16)))):
                        return
                    ends[1 - way].sendall(data)
                    carried[way] += len(data)
                if hold:
                    hold.hold(client, upstream)

        self.answer(handler)
        return carried

    def cut_in_turn(self, *limits: int, hold: Hold | None = None) -> Callable[[], int]:
        """Cuts a connection after each number of bytes to the server, or holds the first there.

        Returns a function that gives the bytes to the server of those and all later ones.
        """
        left, counts = list(limits), []

        def prepare_next(hold: Hold | None = None) -> None:
            limit = left.pop(0) if left else math.inf
            counts.append(self.cut_next_after(limit, hold=hold, then=prepare_next))

        prepare_next(hold)
        return lambda: sum(each[0] for each in counts)

    def count_next(self) -> list[int]:
        """The bytes of the next connection so far, to the server and from it."""
        return self.cut_next_after(math.inf)

    def cut(self) -> None:
        """Ends every open connection."""
        self._listener.cut()

    def go_silent(self, *, new_ones_too: bool = False) -> None:
        """Open connections stay open and never carry another byte, as when a NAT forgets them."""
        if new_ones_too:
            self.answer(says())
        self._silenced |= self._listener.clients()

    def close(self) -> None:
        self._unplug()
        self._listener.close()

    def _forward(self, client: socket.socket) -> None:
        upstream = socket.create_connection((self.machine.address, self.machine.port))
        splice(client, upstream, lambda: client not in self._silenced)

    def _unplug(self) -> None:
        while self._plugs:
            self._plugs.pop(0).close()
