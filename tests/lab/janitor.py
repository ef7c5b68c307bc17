"""Removes a lab once standard input closes, which also happens when the test run is killed."""

import contextlib
import shutil
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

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


def main(lab: Path) -> None:
    sys.stdin.read()
    # SIGTERM first, so that a plugin can remove its socket.
    repeat_until_done(lambda: end_processes(lab, signal.SIGTERM), 3)
    ended = repeat_until_done(lambda: end_processes(lab, signal.SIGKILL), 30)
    removed = repeat_until_done(lambda: remove_cgroups(lab.name), 30)
    shutil.rmtree(lab)
    if not (ended and removed):
        sys.exit(f"processes or cgroups of {lab.name} are left")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
