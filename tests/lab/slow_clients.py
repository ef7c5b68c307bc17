"""Clients of a StreamService that pause or trickle, and then check every byte."""

import contextlib
import random
import socket
import threading

from .lab import Lab
from .streams import ask
from .tunnel import Tunnel
from .waiting import in_background

# More than two near windows and the kernel's largest send buffer, so that the server has to wait.
SIZE = 8 << 20


class SlowClients:
    """Each downloads bytes of its own. Every second one pauses, and the others read 10 kB/s."""

    def __init__(self, lab: Lab, tunnel: Tunnel, count: int) -> None:
        self._data = random.Random(0).randbytes(SIZE)
        self._hurry = threading.Event()
        lab.callback(self._hurry.set)
        file = lab.folder("download") / "data"
        file.write_bytes(self._data)
        streams = [lab.enter_context(ask(tunnel, "file")) for _ in range(count)]
        for start, stream in enumerate(streams):
            stream.sendall(f"{start + 1} {file}\n".encode())
        self._downloads = [
            in_background(lambda start=start: self._download(streams[start], start))
            for start in range(count)
        ]

    def drain(self) -> list[int]:
        """Reads the rest at full speed. Returns how many bytes each client lost."""
        self._hurry.set()
        return [download.result() for download in self._downloads]

    def _download(self, stream: socket.socket, start: int) -> int:
        position, interval = start, 0.1 if start % 2 else None
        with contextlib.suppress(ConnectionResetError):
            while data := stream.recv(1 << 18 if self._hurry.wait(interval) else 1000):
                assert self._data.startswith(data, position), f"wrong bytes at {position}"
                position += len(data)
        return SIZE - position
