"""Removes labs: each when it is closed, and those that are left when the test run is killed."""

import contextlib
import functools
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

if __package__:
    from . import processes
else:
    import processes

CGROUPS = Path("/sys/fs/cgroup")


def repeat_until_done(step: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not step():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def end_processes(lab: Path, number: signal.Signals) -> bool:
    pids = processes.marked(lab)
    processes.send(pids, number)
    return not pids


def remove_cgroups(name: str) -> bool:
    roots = [*CGROUPS.glob(name), *CGROUPS.glob(f"*/{name}")]
    for root in roots:
        # Busy until the kernel has finished with the last container.
        with contextlib.suppress(OSError):
            for folder in sorted(root.glob("**/"), reverse=True):
                folder.rmdir()
    return not roots


def sweep(lab: Path) -> bool:
    """Whether its processes and cgroups have all gone."""
    # SIGTERM first, so that a plugin can remove its socket.
    ended = repeat_until_done(lambda: end_processes(lab, signal.SIGTERM), 3)
    ended = ended or repeat_until_done(lambda: end_processes(lab, signal.SIGKILL), 30)
    removed = repeat_until_done(lambda: remove_cgroups(lab.name), 30)
    shutil.rmtree(lab)
    return ended and removed


@functools.cache
def _process() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-S", __file__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)


def watch(lab: Path) -> None:
    """Has another process sweep the lab if it is still there when this one ends."""
    pipe = _process().stdin
    assert pipe
    pipe.write(f"{lab}\n".encode())


if __name__ == "__main__":
    for left in filter(Path.exists, map(Path, sys.stdin.read().splitlines())):
        sweep(left)
