"""An SSH certificate authority."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from .keys import Key
from .tools import tool


@dataclass(frozen=True)
class Authority:
    """Writes each certificate beside its key, as `<key>-cert.pub`. `valid` is ssh-keygen's -V."""

    key: Key

    @property
    def sshd_line(self) -> str:
        """Makes sshd trust its user certificates."""
        return f"TrustedUserCAKeys {self.key.path}.pub"

    def known_hosts_line(self, pattern: str = "*") -> str:
        """Makes a client trust its host certificates."""
        return f"@cert-authority {pattern} {self.key.public}"

    def sign_user(self, key: Key, principals: str = "root", valid: str = "-5m:+1d") -> Path:
        return self._sign(key, "-n", principals, "-V", valid)

    def sign_host(
        self, key: Key, principals: str | None, valid: str = "-5m:+1d", serial: int = 0
    ) -> Path:
        names = ["-n", principals] if principals else []
        return self._sign(key, "-h", *names, "-V", valid, "-z", str(serial))

    def _sign(self, key: Key, *options: str) -> Path:
        command = [tool("ssh-keygen"), "-q", "-s", self.key.path, "-I", "lab", *options]
        subprocess.run([*command, f"{key.path}.pub"], env={"TZ": "UTC"}, check=True)
        return Path(f"{key.path}-cert.pub")
