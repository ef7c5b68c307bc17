"""What a plugin process uses of this computer, and a shortage of it."""

import contextlib
import ctypes
import itertools
import os
import re
import resource
import time
from collections.abc import Iterator
from pathlib import Path

from . import processes
from .plugin import Plugin
from .tools import LabError


def memory_mib(plugin: Plugin, field: str) -> float:
    """VmRSS is the resident memory now, and VmHWM its peak."""
    status = Path(f"/proc/{plugin.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) / 1024


def cpu_seconds(plugin: Plugin) -> float:
    """/proc counts in ticks of 10 ms, which is too coarse."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(plugin.process.pid, ctypes.byref(clock)):
        raise LabError("the plugin has ended")
    return time.clock_gettime(clock.value)


def started_by(plugin: Plugin) -> list[int]:
    """Everything that the plugin has started and that still runs, orphans included."""
    return [pid for pid in processes.marked(plugin.home.parent) if pid != plugin.process.pid]


def control_folders(plugin: Plugin) -> set[Path]:
    """The folders of the control sockets that its ssh processes were given."""
    words = [word for pid in started_by(plugin) for word in processes.command_line(pid)]
    return {Path(word.partition("=")[2]).parent for word in words if "ControlPath=" in word}


@contextlib.contextmanager
def few_descriptors(plugin: Plugin, spare: int = 0) -> Iterator[int]:
    """Lets the plugin open only `spare` more files during the block. Yields its limit."""
    pid = plugin.process.pid
    taken = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    free = (number for number in itertools.count() if number not in taken)
    limit = next(itertools.islice(free, spare, None))
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    # Only the soft limit, since raising the hard one again takes a capability.
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, usual[1]))
    try:
        yield limit
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
