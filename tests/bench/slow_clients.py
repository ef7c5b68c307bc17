"""What 40 clients that pause or read at 10 kB/s cost their neighbours, and the plugin."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from lab import Lab, Tunnel
from lab.slow_clients import SlowClients
from lab.streams import StreamService, ask, echoes, peak_memory_mib, serves, window_mib
from lab.tools import LabError
from lab.usage import memory_mib

from .report import Figure, Row, at_most, under
from .rig import Rig

CLIENTS = 40
SLOW_SECONDS = 10


@dataclass(frozen=True)
class Round:
    neighbour_ms: float
    newcomer_ms: float
    lost_bytes: int
    mib_each: float
    window_mib: int


def directly(rig: Rig, rounds: int) -> list[Row]:
    return _measure(rig, rounds, bastion=False)


def behind_a_bastion(rig: Rig, rounds: int) -> list[Row]:
    return _measure(rig, rounds, bastion=True)


def _measure(rig: Rig, rounds: int, *, bastion: bool) -> list[Row]:
    machine = rig.lab.machine()
    connection = machine.connection(proxy=rig.lab.machine().connection() if bastion else None)
    tunnel = rig.lab.tunnel(connection, **StreamService(machine).target("tcp"))
    results = [_round(rig.lab, tunnel) for _ in range(rounds)]
    beside = f"beside {CLIENTS} slow clients{' behind a bastion' if bastion else ''}"
    neighbour = Figure([each.neighbour_ms for each in results], "ms")
    newcomer = Figure([each.newcomer_ms for each in results], "ms")
    lost = Figure([sum(each.lost_bytes for each in results)], "bytes")
    memory = Figure([each.mib_each / each.window_mib for each in results], "windows")
    sizes = " or ".join(map(str, sorted({each.window_mib for each in results})))
    return [
        under(f"longest wait of an open stream {beside}", neighbour, 1000),
        under(f"longest wait of a new connection {beside}", newcomer, 1000),
        at_most("lost by the slow clients, in all rounds", lost, 0),
        at_most("memory for each slow client", memory, 2, f"A window was {sizes} MiB."),
    ]


def _round(lab: Lab, tunnel: Tunnel) -> Round:
    tunnel.reopen()
    with ask(tunnel, "echo") as neighbour:
        idle = memory_mib(tunnel.plugin, "VmRSS")
        clients = SlowClients(lab, tunnel, CLIENTS)
        end, neighbour_ms, newcomer_ms = time.monotonic() + SLOW_SECONDS, [], []
        while time.monotonic() < end:
            neighbour_ms.append(_milliseconds(lambda: echoes(neighbour)))
            newcomer_ms.append(_milliseconds(lambda: serves(tunnel)))
            time.sleep(0.02)
        mib_each = (peak_memory_mib(tunnel) - idle) / CLIENTS
        lost = sum(clients.drain())
    return Round(max(neighbour_ms), max(newcomer_ms), lost, mib_each, window_mib(tunnel))


def _milliseconds(exchange: Callable[[], bool]) -> float:
    start = time.perf_counter()
    if not exchange():
        raise LabError("an echo differs from its message")
    return 1000 * (time.perf_counter() - start)
