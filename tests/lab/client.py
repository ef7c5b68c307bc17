"""Someone who logs in through the plugin, with a HOME of their own."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from .lab import Lab
from .machine import Machine
from .plugin import Plugin, PluginError, Properties


class Client:
    """`name` is a value of the `client` field."""

    def __init__(self, lab: Lab, name: str) -> None:
        self.name = name
        self.home = lab.folder("home")
        self.environment = {"HOME": str(self.home)}
        self.warnings = ""
        self._lab = lab
        (self.home / ".ssh").mkdir(mode=0o700)
        self.configure()

    def write(self, name: str, *lines: str) -> Path:
        """Writes an owner-only file in ~/.ssh."""
        path = self.home / ".ssh" / name
        path.parent.mkdir(exist_ok=True)
        path.touch(mode=0o600)
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    def configure(self, *lines: str) -> None:
        """Replaces ~/.ssh/config."""
        # ssh finds ~ through passwd, so its defaults would be this computer's own files.
        own_files = [
            "Match all",
            f"UserKnownHostsFile {self.home}/.ssh/known_hosts",
            "GlobalKnownHostsFile /dev/null",
            f"IdentityFile {self.home}/.ssh/id_ed25519",
        ]
        self.write("config", *lines, *(own_files if self.name == "openssh" else []))

    def choosing(self, connection: Properties) -> Properties:
        """The connection, made to use this client."""
        if self.name == "builtin":
            return connection
        return {"client": self.name, "sshConfigPath": f"{self.home}/.ssh/config"} | connection

    def connection(self, machine: Machine, **changes: Any) -> Properties:
        return self.choosing(machine.connection(**changes))

    @contextlib.contextmanager
    def plugin(self) -> Iterator[Plugin]:
        """A fresh process, which no earlier rejection slows down. Sets `warnings` at its end."""
        with contextlib.closing(self._lab.plugin(environment=self.environment)) as plugin:
            yield plugin
        self.warnings = plugin.engine.messages("WARNING")

    def attempt(self, connection: Properties) -> Properties:
        """One try at logging in and running `whoami`."""
        with self.plugin() as plugin:
            until = {"command": "whoami"}
            return plugin.wait_for_ssh(self.choosing(connection), timeoutSeconds=0, until=until)

    def whoami(self, machine: Machine, **changes: Any) -> str:
        """Who one attempt logs in as."""
        return str(self.attempt(machine.connection(**changes))["stdout"]).strip()

    def error(self, machine: Machine, **changes: Any) -> str:
        """The message of one attempt, which must fail."""
        with pytest.raises(PluginError) as error:
            self.attempt(machine.connection(**changes))
        return str(error.value)

    def final_error(self, machine: Machine, **changes: Any) -> str:
        """The message of a wait that must fail without a second connection."""
        before = machine.sshd.connections()
        with self.plugin() as plugin, pytest.raises(PluginError) as error:
            plugin.wait_for_ssh(self.connection(machine, **changes), timeoutSeconds=20)
        assert machine.sshd.connections() <= before + 1, error.value
        return str(error.value)
