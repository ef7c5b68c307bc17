"""The owner of everything that one test starts."""

import contextlib
import itertools
import os
import random
import socket
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import janitor
from .cloud import Cloud
from .guest import Guest
from .keys import Key
from .machine import Machine
from .nspawn import NspawnGuest
from .plugin import Plugin, Properties
from .stack import Stack
from .tools import REPOSITORY, LabError
from .tunnel import Tunnel


class Lab(contextlib.ExitStack):
    """Makes machines, plugins and stacks. Closing it, or dying, removes them all."""

    def __init__(self) -> None:
        super().__init__()
        if sys.platform != "linux" or os.geteuid() != 0:
            raise LabError("the lab needs root on Linux, to run sshd and dockerd in namespaces")
        # Short, because socket paths are; and open, because machines have ordinary users.
        self.root = Path(tempfile.mkdtemp(prefix="pulumi-ssh-lab-", dir="/tmp"))
        self.root.chmod(0o755)
        janitor.watch(self.root)
        self.callback(self._sweep)
        self._numbers = itertools.count(1)
        self.port = unused_port()
        self.key = self.new_key()

    def folder(self, kind: str) -> Path:
        """A new empty folder."""
        folder = self.root / f"{kind}-{next(self._numbers)}"
        folder.mkdir()
        folder.chmod(0o755)
        return folder

    def new_key(self, kind: str = "ed25519", *options: str) -> Key:
        return Key.generate(self.folder("key") / "id", kind, *options)

    def machine(
        self,
        *,
        sshd: bool = True,
        docker: bool = False,
        sshd_config: Iterable[str] = (),
        host_key_kinds: Iterable[str] = ("ed25519",),
        own_network: bool = False,
    ) -> Machine:
        """A machine that accepts `self.key` for root. What is not started here can come late."""
        machine = Machine(
            self.folder("machine"),
            self.port,
            self.key,
            sshd_config,
            host_key_kinds,
            own_network=own_network,
        )
        self.callback(machine.destroy)
        if docker:
            machine.docker.start()
        if sshd:
            machine.sshd.start()
        return machine

    def guest(self, kind: type[Guest] = NspawnGuest) -> Guest:
        """A real Debian that is not powered on yet."""
        guest = kind(self.folder("guest"), self.port, self.key)
        self.callback(guest.destroy)
        return guest

    def plugin(
        self, config: Properties | None = None, environment: dict[str, str] | None = None
    ) -> Plugin:
        """A configured plugin process."""
        plugin = Plugin(self.folder("plugin"), environment or {})
        self.callback(plugin.close)
        plugin.configure(config)
        return plugin

    def tunnel(self, connection: Properties, **inputs: Any) -> Tunnel:
        """A listening tunnel, from the inputs of SshTunnel."""
        return Tunnel(self.plugin, {"connection": connection, **inputs})

    def cloud(self) -> Cloud:
        cloud = Cloud(lambda: self.machine(sshd=False))
        self.callback(cloud.close)
        return cloud

    def cloud_of_guests(self, kind: type[Guest] = NspawnGuest) -> Cloud:
        """Its VMs can be made, replaced and deleted, but not changed in place."""
        cloud = Cloud(lambda: self.guest(kind))
        cloud.boot = kind.power_on
        self.callback(cloud.close)
        return cloud

    def stack(self, program: str, cloud: Cloud | None = None, *, passphrase: bool = False) -> Stack:
        """A new stack of the program in this folder of the repository."""
        environment = {"PULUMI_DEBUG_PROVIDERS": f"cloud:{cloud.port}"} if cloud else {}
        return Stack(self.folder("stack"), REPOSITORY / program, environment, passphrase=passphrase)

    def logs(self) -> dict[str, str]:
        """The end of every log, oldest first, for the report of a failed test."""
        files = [*self.root.glob("*/*.log"), *self.root.glob("*/*/pulumi.log")]
        files.sort(key=lambda file: file.stat().st_mtime)
        return {
            str(file.relative_to(self.root)): file.read_text(errors="replace")[-3000:]
            for file in files
        }

    def _sweep(self) -> None:
        if not janitor.sweep(self.root):
            raise LabError(f"processes or cgroups of {self.root} are left")


# In turn, so that a port which is chosen and not yet bound is not chosen again.
_PORTS = itertools.cycle(random.SystemRandom().sample(range(2000, 10000), 8000))


def unused_port() -> int:
    """A port below the ephemeral range on which no server of this computer takes all addresses."""
    while True:
        port = next(_PORTS)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
