"""The computer that the plugin runs on, with names and a home of its own."""

import shlex
import subprocess
from typing import Any
from unittest import mock

from . import plugin, processes
from .lab import Lab
from .machine import new_address
from .tools import SEARCH_PATH, plugin_binary, tool

# Real ssh finds its home in passwd, and a name that is not in `hosts` must not reach real DNS.
LAUNCHER = """#!/bin/sh
exec {unshare} --mount /bin/sh -ec '
echo "root:x:0:0::$HOME:/bin/sh" >"$HOME.passwd"
{mount} --bind "$HOME.passwd" /etc/passwd
for name in hosts resolv.conf nsswitch.conf; do
    [ ! -e "/etc/$name" ] || {mount} --bind "{folder}/$name" "/etc/$name"
done
exec "$@"' sh {plugin} "$@"
"""


class Workstation:
    """From here on, the lab starts its plugins on it. `client` is the SSH client that they use."""

    def __init__(self, lab: Lab, client: str = "builtin") -> None:
        self.client = client
        self.environment: dict[str, str] = {}
        self.folder = lab.folder("workstation")
        self._lab = lab
        self.ssh_config = self.folder / "ssh_config"
        self.ssh_config.touch()
        self.home = self.folder / "home"
        self.home.mkdir()
        (self.folder / "hosts").write_text("127.0.0.1 localhost\n")
        (self.folder / "resolv.conf").write_text(f"nameserver {new_address()}\noptions timeout:1\n")
        (self.folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        self._launcher = self.folder / "pulumi-resource-ssh"
        tools = {"unshare": tool("unshare"), "mount": tool("mount"), "plugin": plugin_binary()}
        quoted = {name: shlex.quote(str(path)) for name, path in tools.items()}
        self._launcher.write_text(LAUNCHER.format(folder=self.folder, **quoted))
        self._launcher.chmod(0o755)
        lab.enter_context(mock.patch.object(plugin, "plugin_binary", lambda: self._launcher))

    def name(self, name: str, *addresses: str) -> None:
        """Makes the name resolve to these addresses."""
        with (self.folder / "hosts").open("a") as hosts:
            hosts.writelines(f"{address} {name}\n" for address in addresses)

    def using(self, connection: dict[str, Any]) -> dict[str, Any]:
        """The connection, with this computer's client and ssh_config."""
        return {"client": self.client, "sshConfigPath": str(self.ssh_config)} | connection

    def attempt(self, connection: dict[str, Any], **inputs: Any) -> dict[str, Any]:
        """Calls waitForSsh in a new process, which knows no earlier pace. By default, once."""
        process = self._lab.plugin(environment=self.environment)
        try:
            return process.wait_for_ssh(self.using(connection), **{"timeoutSeconds": 0} | inputs)
        finally:
            process.close()

    def failure(self, connection: dict[str, Any], **inputs: Any) -> str:
        """The message of an attempt that must fail."""
        try:
            result = self.attempt(connection, **inputs)
        except plugin.PluginError as error:
            return str(error)
        raise AssertionError(f"the attempt succeeded: {result}")

    def run(self, *args: str, **environment: str) -> subprocess.CompletedProcess[str]:
        """Runs the plugin as a command, with `home` as HOME."""
        base = {"PATH": SEARCH_PATH, "HOME": str(self.home), processes.MARK: str(self.folder)}
        return subprocess.run(
            [self._launcher, *args],
            env=base | environment,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
