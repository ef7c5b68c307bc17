"""OpenSSH's own client, for a machine or a guest."""

import subprocess
from pathlib import Path
from typing import Protocol

from .keys import Key
from .tools import tool


class Host(Protocol):
    folder: Path
    port: int
    key: Key

    @property
    def address(self) -> str: ...

    @property
    def host_key(self) -> Key: ...


def config(host: Host) -> Path:
    """A file for `ssh -F` that logs in as root and reads nothing of this computer's."""
    known_hosts = host.folder / "known_hosts"
    known_hosts.write_text(f"[{host.address}]:{host.port} {host.host_key.public}\n")
    lines = [
        f"Port {host.port}",
        "User root",
        f"IdentityFile {host.key.path}",
        "IdentitiesOnly yes",
        "IdentityAgent none",
        f"UserKnownHostsFile {known_hosts}",
        "GlobalKnownHostsFile none",
        "BatchMode yes",
    ]
    file = host.folder / "ssh_config"
    file.write_text("\n".join(lines) + "\n")
    return file


def ssh(host: Host, command: str, user: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [tool("ssh"), "-F", config(host), "-l", user, host.address, command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
