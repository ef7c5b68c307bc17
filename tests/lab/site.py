"""A host to run commands on and copy files to, in each of the kinds that users have."""

import os
import stat
from pathlib import Path
from typing import Any

from .dropbear import Dropbear
from .host_kinds import KINDS, equip
from .lab import Lab
from .plugin import Plugin, Properties, Resource
from .tools import tool
from .values import Secret

PASSWORD = "correct horse 'battery' $taple"


class Site:
    """A machine with the users root and `app`, and `disk`, a folder that both may write to.

    The machine and the test see `disk` at the same path.
    """

    def __init__(self, lab: Lab, kind: str = "gnu-sh", client: str = "builtin") -> None:
        self.lab, self.kind, self.client = lab, kind, client
        self.machine = machine = lab.machine(sshd=False)
        machine.accounts.add("app", keys=[lab.key], password=PASSWORD)
        shell = equip(machine, KINDS[kind])
        for user in ("root", "app"):
            machine.accounts.set_shell(user, shell)
            # Its own start-up files would put /usr/bin on the PATH.
            (machine.accounts.home(user) / ".tcshrc").write_text(
                f"setenv PATH {machine.folder}/bin\n"
            )
        if KINDS[kind].server == "dropbear":
            Dropbear(machine)
        machine.sshd.start()
        self.disk = lab.folder("disk")
        self.disk.chmod(0o777)
        self._ssh_config = lab.folder("client") / "ssh_config"
        self._ssh_config.write_text(
            "UserKnownHostsFile /dev/null\nGlobalKnownHostsFile /dev/null\n"
        )
        self.plugin = lab.plugin()

    def add_programs(self, *names: str) -> None:
        for name in names:
            (self.machine.folder / "bin" / name).unlink(missing_ok=True)
            (self.machine.folder / "bin" / name).symlink_to(tool(name))

    def connection(self, **changes: Any) -> Properties:
        own = {"client": self.client, "sshConfigPath": str(self._ssh_config)}
        return self.machine.connection(**own | changes)

    def inputs(self, **inputs: Any) -> Properties:
        """A resource's inputs, with the connection as root unless they have another."""
        inputs = {name: str(v) if isinstance(v, Path) else v for name, v in inputs.items()}
        return {"connection": self.connection(), "timeoutSeconds": 60} | inputs

    def as_app(self, **inputs: Any) -> Properties:
        return self.inputs(connection=self.connection(user="app"), **inputs)

    def next_operation(self, environment: dict[str, str] | None = None) -> Plugin:
        """Replaces `plugin` by a new process, which knows only what it is told."""
        self.plugin.close()
        self.plugin = self.lab.plugin(environment=environment)
        return self.plugin

    def command(self, create: str | Secret, name: str = "it", **inputs: Any) -> Resource:
        """Resources of one kind that exist side by side need names of their own."""
        return self.plugin.create("SshCommand", self.inputs(create=create, **inputs), name=name)

    def stdout(self, create: str | Secret, **inputs: Any) -> str:
        return str(self.command(create, **inputs).outputs["stdout"].value)

    def file(
        self, path: Path | str, content: str | Secret = "text", name: str = "it", **inputs: Any
    ) -> Resource:
        inputs = self.inputs(path=path, content=content, **inputs)
        return self.plugin.create("SshFile", inputs, name=name)

    def folder(
        self, path: Path | str, source: Path | str, name: str = "it", **inputs: Any
    ) -> Resource:
        inputs = self.inputs(path=path, source=source, **inputs)
        return self.plugin.create("SshDirectory", inputs, name=name)

    def change(self, old: Resource, **changes: Any) -> Resource:
        """Updates a resource. A change to None removes that input."""
        return self.plugin.update(old, changed(old, **changes))

    def hide_proc(self) -> None:
        """Only the login's sessions lose it, since sshd needs it."""
        hiding = '/usr/bin/mount -t tmpfs tmpfs /proc && exec $SHELL -c "$SSH_ORIGINAL_COMMAND"'
        forced = f"ForceCommand exec /usr/bin/unshare --mount sh -c '{hiding}'"
        self.machine.sshd.reconfigure(forced)

    def processes(self) -> str:
        """The arguments of every process on the machine, a line for each."""
        return self.machine.sandbox.run("ps", "-eww", "-o", "args")


def changed(old: Resource, **changes: Any) -> Properties:
    changes = {name: str(v) if isinstance(v, Path) else v for name, v in changes.items()}
    return {name: value for name, value in (old.inputs | changes).items() if value is not None}


def write_tree(top: Path, entries: dict[str, Any]) -> Path:
    """Text is a file, and executable if it starts with `#!`. A Path is a symlink, None a folder."""
    top.mkdir(parents=True, exist_ok=True)
    for name, entry in entries.items():
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry is None:
            path.mkdir(exist_ok=True)
        elif isinstance(entry, Path):
            path.symlink_to(entry)
        else:
            path.write_bytes(entry.encode())
            path.chmod(0o755 if entry.startswith("#!") else 0o644)
    return top


def read_tree(top: Path) -> dict[str, Any]:
    """The reverse of `write_tree`. Only the folders that are empty are named."""
    entries: dict[str, Any] = {}
    for folder, folders, files in os.walk(top):
        for path in (Path(folder, name) for name in folders + files):
            name = str(path.relative_to(top))
            if path.is_symlink():
                entries[name] = path.readlink()
            elif path.is_file():
                entries[name] = path.read_bytes().decode()
            elif not (path.is_dir() and any(path.iterdir())):
                entries[name] = None
    return entries


def mode(path: Path) -> int:
    return stat.S_IMODE(path.lstat().st_mode)
