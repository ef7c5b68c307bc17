"""Debian 13 with real systemd, cloud-init, logind, apt and sudo, from power-on."""

import abc
import json
import subprocess
import uuid
from pathlib import Path
from typing import Any

from . import system_ssh
from .keys import Key
from .machine import new_address
from .tools import GUEST, LabError
from .waiting import wait_until

BOOT_SECONDS = 400


class Guest(abc.ABC):
    """Set `user_data`, add files with `write`, and then call `power_on`.

    cloud-init lets the lab's key in as root and as `deploy`, who has sudo. The guest's port 22 is
    at a loopback address, and it can reach nothing.
    """

    def __init__(self, folder: Path, port: int, key: Key) -> None:
        if not (GUEST / "root").exists():
            raise LabError(f"{GUEST} is missing: run `make tools`")
        self.folder, self.port, self.key = folder, port, key
        self.address = new_address()
        self._keys = [key.public]
        self.host_key = Key.generate(folder / "host_ed25519", "ed25519")
        self.user_data: dict[str, Any] = {}
        # The files that it has beyond the system that all guests share.
        self.disk = folder / "disk"

    def write(self, path: str, *lines: str, mode: int = 0o644) -> None:
        file = self.disk / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"{line}\n" for line in lines))
        file.chmod(mode)

    def authorize(self, public_key: str) -> None:
        self._keys.append(public_key)

    def power_on(self) -> None:
        """Returns at once."""
        deploy = {"name": "deploy", "shell": "/bin/bash", "sudo": "ALL=(ALL) NOPASSWD:ALL"}
        user_data = {
            "users": [deploy | {"ssh_authorized_keys": self._keys}],
            "disable_root": False,
            "ssh_authorized_keys": self._keys,
            "ssh_keys": {
                "ed25519_private": self.host_key.private,
                "ed25519_public": self.host_key.public,
            },
        } | self.user_data
        seed = "/var/lib/cloud/seed/nocloud"
        self.write(f"{seed}/user-data", "#cloud-config", json.dumps(user_data), mode=0o600)
        self.write(f"{seed}/meta-data", f"instance-id: {uuid.uuid4()}", "local-hostname: guest")
        self._start()

    def boot(self) -> "Guest":
        """Powers it on, and waits until cloud-init has finished."""
        self.power_on()
        self.wait_for("test -e /run/cloud-init/result.json")
        self.run("cloud-init status --long")
        return self

    def wait_for(self, command: str) -> None:
        wait_until(lambda: self.ssh(command).returncode == 0, command, timeout=BOOT_SECONDS)

    def connection(self, **changes: Any) -> dict[str, Any]:
        fields = {"host": self.address, "port": self.port, "user": "root"}
        return fields | {"privateKey": self.key.private} | changes

    def inputs(self, user: str = "deploy", **inputs: Any) -> dict[str, Any]:
        """A resource's inputs."""
        return {"connection": self.connection(user=user), "timeoutSeconds": BOOT_SECONDS} | inputs

    def ssh(self, command: str, user: str = "root") -> subprocess.CompletedProcess[str]:
        return system_ssh.ssh(self, command, user)

    def run(self, command: str) -> str:
        done = self.ssh(command)
        if done.returncode != 0:
            raise LabError(f"{command} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def boot_id(self) -> str:
        return self.run("cat /proc/sys/kernel/random/boot_id")

    @abc.abstractmethod
    def destroy(self) -> None:
        """Cuts the power."""

    @abc.abstractmethod
    def _start(self) -> None: ...
