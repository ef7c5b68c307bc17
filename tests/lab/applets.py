"""BusyBox and its applets, for the PATH of a machine."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

from . import janitor
from .tools import tool


@functools.cache
def _originals() -> list[os.DirEntry[str]]:
    """Outside the checkout, which a machine's ordinary users may be unable to enter."""
    folder = Path(tempfile.mkdtemp(prefix="pulumi-ssh-applets-", dir="/tmp"))
    folder.chmod(0o755)
    janitor.watch(folder)
    # If we wrote it ourselves, a child that another thread forks could hold it open, and busy.
    subprocess.run([tool("cp"), tool("busybox"), folder / "busybox"], check=True)
    subprocess.run([folder / "busybox", "--install", "-s", folder], check=True)
    return list(os.scandir(folder))


def link_into(folder: Path) -> None:
    """Makes the folder. Hard links cost far less than hundreds of new symlinks for each machine."""
    folder.mkdir()
    for applet in _originals():
        os.link(applet.path, f"{folder}/{applet.name}", follow_symlinks=False)
