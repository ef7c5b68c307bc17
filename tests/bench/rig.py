"""What every measure needs: a route to a machine, the traffic program, and taking turns."""

import socket
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from lab import Lab, Machine, processes, wait_until
from lab.lab import unused_port
from lab.machine import new_address
from lab.tools import SEARCH_PATH, LabError, tool

T = TypeVar("T")


@dataclass(frozen=True)
class Route:
    """One way to a machine's sshd, for the plugin and for OpenSSH alike."""

    address: str
    connection: dict[str, Any]
    ssh_config: Path

    def ssh(self, *options: str) -> list[str | Path]:
        return [tool("ssh"), "-F", self.ssh_config, *options, self.address]


class Rig:
    """A lab whose routes have a given round-trip time and, unless that is 0, bandwidth."""

    def __init__(self, lab: Lab, rtt_ms: int, megabits: int = 0) -> None:
        self.lab = lab
        self.rtt_ms, self.megabits = rtt_ms, megabits
        self.where = f"{rtt_ms} ms" if rtt_ms else "loopback"
        if megabits:
            self.where = f"{megabits} Mbit/s and {self.where}"
        self._folder = lab.folder("bench")
        self._environment = {
            "PATH": SEARCH_PATH,
            "HOME": str(self._folder),
            processes.MARK: str(self._folder),
        }

    def route(self, machine: Machine) -> Route:
        address = self.relay(machine, 1)[0] if self.rtt_ms else machine.address
        config = self.lab.folder("route") / "ssh_config"
        alias = f"HostKeyAlias {machine.sshd.known_hosts_name}\n"
        config.write_text(machine.ssh_config().read_text() + alias)
        return Route(address, machine.connection(host=address), config)

    def relay(self, machine: Machine, count: int) -> list[str]:
        """Further loopback addresses for a machine's sshd, which itself can take only 16."""
        addresses = _new_addresses(count, besides=machine.address)
        endpoints = [f"{each}:{machine.port}" for each in (machine.address, *addresses)]
        self.serve("relay", f"-rtt={self.rtt_ms}ms", f"-mbit={self.megabits}", *endpoints)
        return addresses

    def hosts(self, count: int) -> list[dict[str, Any]]:
        """Connections to that many light SSH servers, which take a login and nothing else."""
        addresses, key, port = _new_addresses(count), self.lab.key, self.lab.port
        self.serve("hosts", key.public, *(f"{each}:{port}" for each in addresses))
        return [{"host": each, "port": port, "privateKey": key.private} for each in addresses]

    def serve(self, *arguments: str) -> str:
        """Starts one of the traffic program's servers, and returns what it announces."""
        server = self._start(tool("bench-traffic"), *arguments)
        assert server.stdout
        if not (announced := server.stdout.readline().strip()):
            raise LabError(f"bench-traffic {arguments[0]} did not start")
        return announced

    def ssh_forward(self, route: Route, target: str) -> str:
        """Starts `ssh -L` with its defaults, and returns the local address."""
        port = unused_port()
        ssh = self._start(*route.ssh("-N", "-L", f"127.0.0.1:{port}:{target}"))

        def listening() -> bool:
            if ssh.poll() is not None:
                raise LabError("ssh -L ended")
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(listening, "ssh -L to listen")
        return f"127.0.0.1:{port}"

    def seconds(self, client: str, amount: int, *arguments: str | Path) -> float:
        """Runs one of the traffic program's clients, and returns the median of its timings."""
        done = subprocess.run(
            [tool("bench-traffic"), client, f"-n={amount}", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=self._environment,
            check=False,
        )
        if done.returncode != 0:
            raise LabError(f"bench-traffic {client} failed: {done.stderr}")
        return statistics.median(map(float, done.stdout.split()))

    def _start(self, *command: str | Path) -> subprocess.Popen[str]:
        with (self._folder / "servers.log").open("a") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=self._environment,
            )
        self.lab.enter_context(process)
        self.lab.callback(process.kill)
        return process


def on_an_uplink(measure: Callable[[Rig, int], T]) -> Callable[[Rig, int], T]:
    """The same measure on a link of 20 Mbit/s."""
    return lambda rig, rounds: measure(Rig(rig.lab, rig.rtt_ms, 20), rounds)


def _new_addresses(count: int, besides: str = "") -> list[str]:
    addresses: set[str] = set()
    while len(addresses) < count:
        addresses |= {new_address()} - {besides}
    return list(addresses)


def take_turns(
    first: Callable[[], T], second: Callable[[], T], rounds: int, *, warm_up: bool = True
) -> tuple[list[T], list[T]]:
    """Samples both in the order AB BA AB, so that drift and leftovers favour neither."""
    if warm_up:
        first()
        second()
    samples: tuple[list[T], list[T]] = ([], [])
    turns = [(first, samples[0]), (second, samples[1])]
    for _ in range(rounds):
        for sample, results in turns:
            results.append(sample())
        turns.reverse()
    return samples
