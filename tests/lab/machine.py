"""What the tests use in place of a VM."""

import random
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import applets, system_ssh
from .accounts import Accounts
from .dockerd import Dockerd
from .keys import Key
from .sandbox import Sandbox
from .sshd import Sshd
from .tools import GUEST, HOST_PACKAGES


def new_address() -> str:
    """One of 16 million loopback addresses, whatever seed a test has set."""
    pick = random.SystemRandom().randint
    return f"127.{pick(1, 254)}.{pick(0, 255)}.{pick(1, 254)}"


class Machine:
    """Users, an sshd and a Docker daemon, both stopped. Root accepts `key`."""

    def __init__(
        self,
        folder: Path,
        port: int,
        key: Key,
        sshd_config: Iterable[str] = (),
        host_key_kinds: Iterable[str] = ("ed25519",),
        *,
        own_network: bool = False,
    ) -> None:
        self.folder = folder
        self.port = port
        self.key = key
        self._has_packages = False
        # Which program `allow_sudo` brings: sudo, sudo-rs or doas.
        self.sudo = "sudo"
        self.accounts = Accounts(folder)
        self.accounts.authorize(key)
        # The whole PATH of a login, so that this computer's docker and cloud-init stay unseen.
        applets.link_into(folder / "bin")
        self.sandbox = Sandbox(folder, own_network=own_network)
        self.sshd = Sshd(self.sandbox, new_address(), port, sshd_config, host_key_kinds)
        self.docker = Dockerd(self.sandbox, cgroup=f"/{folder.parent.name}")

    @property
    def address(self) -> str:
        return self.sshd.address

    @property
    def host_key(self) -> Key:
        return self.sshd.host_keys[0]

    def connection(self, **changes: Any) -> dict[str, Any]:
        """A `connection` input that logs in as root. A change to None removes that field."""
        fields = {"host": self.address, "port": self.port, "user": "root"}
        fields |= {"privateKey": self.key.private} | changes
        return {name: value for name, value in fields.items() if value is not None}

    def authorize(self, public_key: str) -> None:
        """Makes it root's only key."""
        self.accounts.authorize(public_key)

    def install(self, name: str, script: str) -> None:
        """Puts a shell script on the PATH of logins."""
        draft = self.folder / f"{name}.draft"
        draft.write_text(f"#!/bin/sh\n{script}\n")
        draft.chmod(0o755)
        draft.replace(self.folder / "bin" / name)

    def add_packages(self, *programs: str) -> None:
        """Brings Debian's sudo, shells, cloud-init, Podman and ufw. These go on the PATH."""
        if not self._has_packages:
            newer = f"{GUEST}/newer/usr:" if self.sudo == "sudo-rs" else ""
            layers = f"lowerdir={newer}{HOST_PACKAGES}/usr:/usr"
            self.sandbox.run("mount", "-t", "overlay", "-o", layers, "overlay", "/usr")
            self._has_packages = True
        for program in programs:
            (self.folder / "bin" / program).symlink_to(f"/usr/bin/{program}")

    def allow_sudo(self, *rules: str) -> None:
        """Replaces sudoers. As on many new VMs, sudo warns that it cannot resolve the host.

        doas takes no password from a script, so any rule lets `app` use it without one.
        """
        self.add_packages()
        command = self.folder / "bin" / self.sudo.removesuffix("-rs")
        if not command.is_symlink():
            command.symlink_to(f"/usr/bin/{self.sudo}")
        defaults = ["Defaults fqdn"] if self.sudo == "sudo" else []
        self.write("/etc/sudoers", *defaults, *rules, mode=0o440)
        self.write("/etc/doas.conf", *(["permit nopass setenv { PATH } app"] if rules else []))
        self.write("/etc/nsswitch.conf", "passwd: files", "group: files", "hosts: files")
        self.write("/etc/hosts", "127.0.0.1 localhost")
        shutil.copy(self.folder / "etc/pam.d/sshd", self.folder / "etc/pam.d" / command.name)

    def write(self, path: str, *lines: str, mode: int = 0o644) -> None:
        """Writes a file under the machine's own /etc or /run."""
        assert path.startswith(("/etc/", "/run/")), path
        file = self.sandbox.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"{line}\n" for line in lines))
        file.chmod(mode)

    def ssh_config(self) -> Path:
        """A file for `ssh -F` that logs in as root and reads nothing of this computer's."""
        return system_ssh.config(self)

    def ssh(self, command: str, user: str = "root") -> subprocess.CompletedProcess[str]:
        """Runs a command through OpenSSH's own client."""
        return system_ssh.ssh(self, command, user)

    def move(self, address: str | None = None) -> None:
        """Takes a new address, keeping keys, users and the Docker daemon."""
        self.sshd.address = address or new_address()
        if self.sshd.running:
            self.sshd.restart()

    def destroy(self) -> None:
        """Ends everything on it. Its address then refuses connections, and its logs stay."""
        self.sandbox.close()
