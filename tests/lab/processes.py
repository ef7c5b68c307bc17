"""Finding the lab's own processes in /proc. Imports nothing of the lab, for the janitor's sake."""

import contextlib
import os
import signal
from collections.abc import Iterable, Iterator
from pathlib import Path

# Every process that the lab starts has this variable, set to a folder inside the lab.
MARK = "PULUMI_SSH_LAB"


def _each(file: str) -> Iterator[tuple[int, bytes]]:
    """Tests call this in loops, where pathlib and buffering would take most of the time."""
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/{file}", "rb", buffering=0) as source:
                yield int(name), source.readall()
        except OSError:
            continue


def marked(folder: Path) -> list[int]:
    """Live processes marked with this folder or one inside it, orphans included."""
    mark = f"\0{MARK}={folder}".encode()
    return [
        pid
        for pid, variables in _each("environ")
        if mark + b"\0" in b"\0" + variables or mark + b"/" in b"\0" + variables
    ]


def descendants(ancestor: int) -> list[int]:
    """Live processes below one, parents first."""
    children: dict[int, list[int]] = {}
    for pid, stat in _each("stat"):
        state, parent = stat.rpartition(b")")[2].split()[:2]
        if state != b"Z":
            children.setdefault(int(parent), []).append(pid)
    found, pending = [], [ancestor]
    while pending:
        below = children.get(pending.pop(0), [])
        found += below
        pending += below
    return found


def command_line(pid: int) -> list[str]:
    """A process's arguments; empty once it has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")[:-1]
    except OSError:
        return []


def send(pids: Iterable[int], number: signal.Signals) -> None:
    """Signals those of the processes that still exist."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
