"""Dropbear, the SSH server of routers and small images."""

import re
import subprocess
from pathlib import Path

from .keys import Key
from .machine import Machine
from .sshd import Sshd
from .tools import tool

LISTENING = "Not backgrounding"


class Dropbear(Sshd):
    """Takes the place of a machine's stopped sshd. Its `config` is command-line options."""

    WRONG_PASSWORD = r"Bad password attempt"
    LOGIN_BEGUN = r"[Aa]uth succeeded|\(user '|Bad password|nonexistent user"

    def __init__(self, machine: Machine, *options: str) -> None:
        super().__init__(machine.sandbox, machine.address, machine.port, options, ())
        self.host_keys = [_generate_host_key(machine.folder / "dropbear_ed25519")]
        machine.sshd = self

    def start(self) -> None:
        # Dropbear has no setting for PATH, and its own would show this computer's docker.
        shell = f'PATH={self._sandbox.folder}/bin exec "$SHELL" -c "$SSH_ORIGINAL_COMMAND"'
        command = [tool("dropbear"), "-F", "-E", "-P", "/run/dropbear.pid", "-c", shell]
        command += ["-p", f"{self.address}:{self.port}", "-r", self.host_keys[0].path]
        starts = self.log().count(LISTENING)
        self._service = self._sandbox.start(*command, *self.config, log=self._log)
        self._service.wait_for_log(LISTENING, starts + 1)

    def connections(self) -> int:
        return self.log().count("Child connection from ")

    def logins(self) -> int:
        return len(re.findall(r"[Aa]uth succeeded", self.log()))


def _generate_host_key(path: Path) -> Key:
    command = [tool("dropbearkey"), "-t", "ed25519", "-f", path]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    (public,) = re.findall(r"^ssh-ed25519 \S+", said, re.MULTILINE)
    Path(f"{path}.pub").write_text(f"{public}\n")
    return Key(path)
