"""Key pairs, made by ssh-keygen."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from .tools import tool


@dataclass(frozen=True)
class Key:
    """A private key file, with its public half beside it."""

    path: Path

    @classmethod
    def generate(cls, path: Path, kind: str = "ed25519", *options: str) -> "Key":
        """Options go to ssh-keygen, such as `-m PEM` or `-N passphrase`."""
        command = [tool("ssh-keygen"), "-q", "-t", kind, "-N", "", "-C", "", "-f", path, *options]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
        return cls(path)

    @property
    def private(self) -> str:
        return self.path.read_text()

    @property
    def public(self) -> str:
        return Path(f"{self.path}.pub").read_text().strip()

    @property
    def fingerprint(self) -> str:
        command = [tool("ssh-keygen"), "-l", "-f", f"{self.path}.pub"]
        return subprocess.check_output(command, text=True).split()[1]

    def appears_in(self, text: str) -> bool:
        """Whether any line of the private key is in the text, however newlines were escaped."""
        # The first line after the header is the same in all OpenSSH keys of one kind.
        return any(line in text for line in self.private.splitlines()[2:-1] if len(line) > 20)
