"""A machine's users, kept in files that are mounted over passwd, shadow and group."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from .keys import Key
from .tools import tool


class Accounts:
    """Starts with root, who has no key and no password, and an empty `docker` group."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ids: dict[str, int] = {}
        self._hashes: dict[str, str] = {}
        self._expired: set[str] = set()
        self._shells: dict[str, str] = {}
        self._docker_group: list[str] = []
        (folder / "etc").mkdir()
        (folder / "etc/shadow").touch(mode=0o600)
        self.add("root")

    def add(
        self, user: str, *, keys: Iterable[Key] = (), password: str = "", docker: bool = False
    ) -> None:
        """Adds a user, optionally to the `docker` group."""
        self._ids[user] = 0 if user == "root" else 61000 + len(self._ids)
        for folder in (self.home(user), self.home(user) / ".ssh"):
            folder.mkdir(mode=0o700, parents=True)
            os.chown(folder, self._ids[user], self._ids[user])
        self.authorize(*keys, user=user)
        self.set_password(user, password)
        if docker:
            self.join_docker_group(user)

    def home(self, user: str = "root") -> Path:
        """The user's home, which has the same path inside the machine and outside."""
        return self._folder / "home" / user

    def authorize(self, *keys: Key | str, user: str = "root") -> None:
        """Replaces authorized_keys. A string is a whole line, options included."""
        lines = [key.public if isinstance(key, Key) else key for key in keys]
        (self.home(user) / ".ssh/authorized_keys").write_text("\n".join(lines) + "\n")

    def set_password(self, user: str, password: str) -> None:
        """An empty password allows no password login."""
        self._hashes[user] = "*"
        self._expired.discard(user)
        if password:
            command = [tool("busybox"), "mkpasswd", "-m", "sha512", "-P", "0"]
            self._hashes[user] = subprocess.check_output(command, input=password, text=True).strip()
        self._write()

    def need_no_password(self, user: str) -> None:
        """A server that permits empty passwords then accepts the method `none`."""
        self._hashes[user] = ""
        self._write()

    def expire_password(self, user: str) -> None:
        """The next login must change it."""
        self._expired.add(user)
        self._write()

    def set_shell(self, user: str, shell: str) -> None:
        self._shells[user] = shell
        self._write()

    def id(self, user: str) -> int:
        return self._ids[user]

    def join_docker_group(self, user: str) -> None:
        """As on any machine, only later logins get the group."""
        self._docker_group.append(user)
        self._write()

    def _write(self) -> None:
        users = self._ids.items()
        files = {
            "passwd": [
                f"{user}:x:{n}:{n}::{self.home(user)}:{self._shells.get(user, '/bin/sh')}"
                for user, n in users
            ]
            + ["sshd:x:60998:65534::/run/sshd:/bin/false"],
            "shadow": [
                f"{user}:{hashed}:{0 if user in self._expired else 19000}::::::"
                for user, hashed in self._hashes.items()
            ],
            "group": [f"{user}:x:{n}:" for user, n in users]
            + ["tty:x:5:", f"docker:x:60999:{','.join(self._docker_group)}"],
        }
        for name, lines in files.items():
            # In place, since the mount holds on to the inode.
            (self._folder / "etc" / name).write_text("\n".join(lines) + "\n")
