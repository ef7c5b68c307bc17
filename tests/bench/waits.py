"""How soon waitForSsh notices a server, and how it scales."""

import random
import statistics
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from lab import Machine, Plugin, in_background
from lab.sshd import LISTENING
from lab.usage import cpu_seconds, memory_mib

from .report import Figure, Row, at_most, under
from .rig import Rig, take_turns

FEW, MANY, THOUSANDS = 50, 500, 5000
MEMORY_LIMIT_MIB = 100


def _ready_at(plugin: Plugin, connection: dict[str, Any]) -> float:
    result = plugin.wait_for_ssh(connection, timeoutSeconds=180)
    returned = time.perf_counter()
    assert result["ready"], result
    return returned


def _start_sshd(machine: Machine) -> float:
    """Returns when it began to listen, far more exactly than the lab's own wait would."""
    starts = machine.sshd.log().count(LISTENING)
    starting = in_background(machine.sshd.start)
    while machine.sshd.log().count(LISTENING) == starts and not starting.done():
        time.sleep(0.001)
    listening = time.perf_counter()
    starting.result()
    return listening


def after_listening(refused_for: int, rig: Rig, rounds: int) -> list[Row]:
    """The rounds overlap, two seconds apart. A process remembers refusals, so each has its own."""

    def sample(number: int, machine: Machine, connection: dict[str, Any], plugin: Plugin) -> float:
        time.sleep(2 * number)
        ready = in_background(lambda: _ready_at(plugin, connection))
        time.sleep(refused_for + random.random() / 2)
        listening = _start_sshd(machine)
        return 1000 * (ready.result() - listening)

    machines = [rig.lab.machine(sshd=False) for _ in range(rounds)]
    rigs = [(each, rig.route(each).connection, rig.lab.plugin()) for each in machines]
    running = [in_background(partial(sample, number, *each)) for number, each in enumerate(rigs)]
    samples = Figure([each.result() for each in running], "ms")
    measure = f"from sshd listening, after {refused_for} s of refusals, to `waitForSsh` returning"
    return [under(f"{measure}, {rig.where}", samples, None if rig.rtt_ms else 500)]


@dataclass(frozen=True)
class Batch:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    connections: int


def many_at_once(rig: Rig, rounds: int) -> list[Row]:
    """Each wait has an address of its own, and so needs a login of its own."""
    # One sshd plays every host, so its limit for a single host must not apply.
    machine = rig.lab.machine(sshd_config=[f"MaxStartups {4 * MANY}"])
    hosts = [machine.connection(host=address) for address in rig.relay(machine, MANY)]

    def sample(count: int) -> Batch:
        plugin = rig.lab.plugin()
        before, cpu_before = machine.sshd.connections(), cpu_seconds(plugin)
        start = time.perf_counter()
        waits = [in_background(lambda host=host: _ready_at(plugin, host)) for host in hosts[:count]]
        seconds = max(wait.result() for wait in waits) - start
        cpu, peak_mib = cpu_seconds(plugin) - cpu_before, memory_mib(plugin, "VmHWM")
        plugin.close()
        return Batch(seconds, cpu, peak_mib, machine.sshd.connections() - before)

    sample(1)
    few, many = take_turns(lambda: sample(FEW), lambda: sample(MANY), rounds, warm_up=False)
    times = [Figure([batch.seconds for batch in each], "s") for each in (few, many)]
    cpu = [Figure([batch.cpu_seconds for batch in each], "s") for each in (few, many)]
    peaks = [Figure([batch.peak_mib for batch in each], "MiB") for each in (few, many)]
    dials = [statistics.median_low(batch.connections for batch in each) for each in (few, many)]
    note = (
        f"{dials[1]} connections for {MANY} waits and {dials[0]} for {FEW}. "
        "The times include the work of the one sshd that plays every host."
    )
    return [
        _growth("time", *times, note=note),
        _growth("the plugin's CPU time", *cpu),
        _growth("peak memory", *peaks, MEMORY_LIMIT_MIB),
    ]


def _growth(what: str, few: Figure, many: Figure, limit: int | None = None, note: str = "") -> Row:
    ratio = many.median / few.median
    target, met = f"{MANY // FEW}x or less", ratio <= MANY / FEW
    if limit:
        target, met = f"{target}, under {limit} {many.unit}", met and many.median < limit
    return Row(
        f"{MANY} waits at once, {what}", many, f"{FEW} waits: {few}", ratio, target, met, note
    )


def equal_ones(rig: Rig, rounds: int) -> list[Row]:
    machine = rig.lab.machine()
    connection = machine.connection()
    seconds, logins = [], []
    for _ in range(rounds):
        plugin, before = rig.lab.plugin(), machine.sshd.logins()
        start = time.perf_counter()
        for wait in plugin.start_waits([connection] * MANY):
            assert not wait.error(), wait.error()
        seconds.append(time.perf_counter() - start)
        plugin.close()
        logins.append(machine.sshd.logins() - before)
    return [
        under(f"{MANY} equal waits at once, time", Figure(seconds, "s"), 1),
        at_most(f"{MANY} equal waits at once, logins", Figure(logins, "logins"), 10),
    ]


def thousands(rig: Rig, rounds: int) -> list[Row]:
    hosts = rig.hosts(THOUSANDS)
    seconds, peaks, errors = [], [], []
    for _ in range(rounds):
        plugin, start = rig.lab.plugin(), time.perf_counter()
        # One attempt each, so that no retry hides a false error.
        waits = plugin.start_waits(hosts, timeoutSeconds=0)
        errors += [error for wait in waits if (error := wait.error())]
        seconds.append(time.perf_counter() - start)
        peaks.append(memory_mib(plugin, "VmHWM"))
        plugin.close()
    note = "The hosts are light servers in one process, since a single sshd would be overloaded."
    note += f" The first error: {errors[0].splitlines()[0]}" if errors else ""
    measure = f"{THOUSANDS} waits on different addresses"
    return [
        under(f"{measure}, time", Figure(seconds, "s"), None),
        at_most(f"{measure}, errors in all rounds", Figure([len(errors)], "errors"), 0, note),
        under(f"{measure}, peak memory", Figure(peaks, "MiB"), MEMORY_LIMIT_MIB),
    ]
