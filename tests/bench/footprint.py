"""What the plugin costs before it does any work."""

from lab.engine import FakeEngine
from lab.tools import plugin_binary
from lab.usage import memory_mib

from .report import Figure, Row, under
from .rig import Rig


def start(rig: Rig, rounds: int) -> list[Row]:
    engine = FakeEngine()
    rig.lab.callback(engine.close)
    _warm_up, *samples = (
        1000 * rig.seconds("start", 1, plugin_binary(), engine.address) for _ in range(rounds + 1)
    )
    return [under("plugin start to first answer", Figure(samples, "ms"), 20)]


def idle_memory(rig: Rig, rounds: int) -> list[Row]:
    tunnel = rig.lab.tunnel(rig.lab.machine(docker=True).connection())
    configured, connected = [], []
    for _ in range(rounds):
        configured.append(memory_mib(rig.lab.plugin(), "VmRSS"))
        tunnel.reopen()
        rig.seconds("ping-socket", 1, tunnel.docker.path)
        connected.append(memory_mib(tunnel.plugin, "VmRSS"))
    return [
        under("idle memory, configured", Figure(configured, "MiB"), 15),
        under("idle memory, with a tunnel logged in", Figure(connected, "MiB"), 15),
    ]
