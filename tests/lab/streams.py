"""Both ends of a plain stream: a small service on a machine, and clients of a tunnel."""

import re
import socket
from typing import Any

from .lab import unused_port
from .listener import reset
from .machine import Machine
from .tools import tool
from .tunnel import Tunnel
from .usage import memory_mib
from .waiting import in_background

PLAIN_TARGETS = ["tcp", "socket", "stdio"]
SOCKET = "/run/lab/service.sock"
# The client's first line chooses what it gets. The check at creation sends none.
SCRIPT = """PATH=/usr/bin:/bin
read -r wish || exit 0
echo ready
case $wish in
echo) exec cat ;;
flood) exec cat /dev/zero ;;
zeros) read -r count && exec head -c "$count" /dev/zero ;;
file) read -r first path && exec tail -c "+$first" "$path" ;;
late) kept=$(mktemp -p /run/lab) && cat >"$kept" && sleep 1.2 && cat "$kept" && rm "$kept" ;;
mute) read -r file && exec >&- && sleep 1.2 && wc -c >"$file" ;;
tardy) sleep 10 && echo at last ;;
deaf) exec sleep 100000 ;;
fail) echo "the disk is full" >&2 && exit 3 ;;
die) kill -KILL $$ ;;
esac"""


class StreamService:
    """The same service as a TCP port, a Unix socket and a command."""

    def __init__(self, machine: Machine) -> None:
        self.port = unused_port()
        self._machine = machine
        machine.install("service", SCRIPT)
        log = machine.folder / "service.log"
        listeners = [f"TCP-LISTEN:{self.port},bind={machine.address}", f"UNIX-LISTEN:{SOCKET}"]
        for count, listener in enumerate(listeners, 1):
            ends = [f"{listener},fork,backlog=256", f"EXEC:{machine.folder}/bin/service,nofork"]
            service = machine.sandbox.start(tool("socat"), "-d", "-d", *ends, log=log)
            service.wait_for_log("listening on", count)

    def target(self, kind: str) -> dict[str, Any]:
        """The inputs of a tunnel that leads here."""
        targets = {
            "tcp": {"host": self._machine.address, "port": self.port},
            "socket": {"path": SOCKET},
            "stdio": {"command": "exec service"},
        }
        return {kind: targets[kind]}


def commands_running(machine: Machine, *starts: str) -> list[str]:
    """The machine's live command lines that start so, orphans included."""
    listed = machine.sandbox.run(machine.folder / "bin/ps", "-o", "args")
    return [line for line in listed.splitlines() if line.startswith(starts)]


def connect(tunnel: Tunnel | int) -> socket.socket:
    """A number is a port of 127.0.0.1, such as that of a forward."""
    host, port = ("127.0.0.1", tunnel) if isinstance(tunnel, int) else tunnel.local_address
    client = socket.socket(socket.AF_INET if port else socket.AF_UNIX)
    client.connect((host, port) if port else host)
    client.settimeout(60)
    return client


def ask(tunnel: Tunnel | int, wish: str) -> socket.socket:
    """A client of the service, which has answered. `wish` is a word of SCRIPT."""
    client = connect(tunnel)
    client.sendall(f"{wish}\n".encode())
    assert read(client, 6) == b"ready\n"
    return client


def read(client: socket.socket, count: int) -> bytes:
    """That many bytes, or fewer if the stream ends."""
    received = bytearray()
    while len(received) < count and (data := client.recv(min(count - len(received), 1 << 18))):
        received += data
    return bytes(received)


def read_to_end(client: socket.socket) -> bytes:
    return read(client, 1 << 28)


def echoes(client: socket.socket, data: bytes = b"ping") -> bool:
    sending = in_background(lambda: client.sendall(data))
    received = read(client, len(data))
    sending.result()
    return received == data


def serves(tunnel: Tunnel | int) -> bool:
    """Whether a new client gets an answer from the service, or from Docker."""
    if isinstance(tunnel, Tunnel) and tunnel.docker_host.startswith("unix://"):
        return tunnel.docker.request("GET", "/_ping") == (200, b"OK")
    with ask(tunnel, "echo") as client:
        return echoes(client)


def abort(client: socket.socket) -> None:
    reset(client)
    client.close()


def peak_memory_mib(tunnel: Tunnel) -> float:
    return memory_mib(tunnel.plugin, "VmHWM")


def window_mib(tunnel: Tunnel) -> int:
    """The largest window that the tunnel has announced, or else that of a near link."""
    said = re.findall(r"each stream has a window of (\d+) MiB", tunnel.plugin.engine.messages())
    return max(map(int, said), default=1)


def memory_limit_mib(tunnel: Tunnel, streams: int) -> int:
    """100 MiB for up to 40 streams on a near link. Under load, loopback can be judged far."""
    return max(100, 20 + 2 * window_mib(tunnel) * streams)
