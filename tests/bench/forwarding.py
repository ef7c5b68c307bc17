"""The tunnel against `ssh://` for new connections, and against `ssh -L` for open streams."""

from collections.abc import Callable

from .report import Figure, Row, against
from .rig import Rig, take_turns

DIRECT_PATH_FOUND = "forwarding Docker's socket directly"
MIB = 2**20


def connect_directly(rig: Rig, rounds: int) -> list[Row]:
    return _connect(rig, rounds, direct=True)


def connect_by_dial_stdio(rig: Rig, rounds: int) -> list[Row]:
    return _connect(rig, rounds, direct=False)


def _connect(rig: Rig, rounds: int, *, direct: bool) -> list[Row]:
    route = rig.route(rig.lab.machine(docker=True))
    tunnel = rig.lab.tunnel(route.connection, docker={} if direct else {"command": "docker"})
    socket = tunnel.docker.path
    if direct:
        rig.seconds("ping-socket", 1, socket)
        tunnel.plugin.engine.wait_for(DIRECT_PATH_FOUND)
    dial_stdio = [*route.ssh("-T"), "docker", "system", "dial-stdio"]
    ours, theirs = take_turns(
        lambda: 1000 * rig.seconds("ping-socket", 3, socket),
        lambda: 1000 * rig.seconds("ping-command", 1 if rig.rtt_ms else 3, *dial_stdio),
        rounds,
    )
    path, target = ("direct path", 100) if direct else ("dial-stdio", 10)
    measure = f"new Docker connection to first reply, {path}, {rig.where}"
    # With a delay both sides only count round trips, so the targets are for loopback.
    at_least = None if rig.rtt_ms else target
    return [against(measure, Figure(ours, "ms"), "`ssh://`", Figure(theirs, "ms"), at_least)]


def bulk(direction: str, at_least: float, rig: Rig, rounds: int) -> list[Row]:
    mebibytes = 64 if rig.rtt_ms else 256

    def rate(address: str) -> float:
        return mebibytes / rig.seconds(direction, mebibytes * MIB, address)

    ours, theirs = _through_both(rig, rounds, rate)
    measure = f"{direction} of {mebibytes} MiB, {rig.where}"
    return [against(measure, Figure(ours, "MiB/s"), "`ssh -L`", Figure(theirs, "MiB/s"), at_least)]


def round_trips(rig: Rig, rounds: int) -> list[Row]:
    count = 5 if rig.rtt_ms else 1000
    ours, theirs = _through_both(rig, rounds, lambda at: 1000 * rig.seconds("echo", count, at))
    measure = f"64-byte round trip on an open stream, {rig.where}"
    at_most_a_tenth_longer = 1 / 1.1
    figures = Figure(ours, "ms"), "`ssh -L`", Figure(theirs, "ms")
    return [against(measure, *figures, at_most_a_tenth_longer)]


def _through_both(
    rig: Rig, rounds: int, sample: Callable[[str], float]
) -> tuple[list[float], list[float]]:
    """Samples our `tcp` target and `ssh -L`, which lead to one server by one route."""
    route = rig.route(rig.lab.machine())
    server = rig.serve("serve")
    host, _, port = server.rpartition(":")
    tunnel = rig.lab.tunnel(route.connection, tcp={"host": host, "port": int(port)})
    local_host, local_port = tunnel.local_address
    ours, theirs = f"{local_host}:{int(local_port)}", rig.ssh_forward(route, server)
    return take_turns(lambda: sample(ours), lambda: sample(theirs), rounds)
