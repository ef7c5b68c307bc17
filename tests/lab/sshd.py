"""A machine's OpenSSH server."""

from collections.abc import Iterable

from . import processes
from .keys import Key
from .sandbox import Sandbox, Service
from .tools import tool

LISTENING = "Server listening on"


class Sshd:
    """Changes to `config`, `host_keys` and `address` take effect at the next start."""

    def __init__(
        self,
        sandbox: Sandbox,
        address: str,
        port: int,
        config: Iterable[str],
        host_key_kinds: Iterable[str],
    ) -> None:
        self.address = address
        self.port = port
        self.config = list(config)
        folder = sandbox.folder
        self.host_keys = [Key.generate(folder / f"host_{kind}", kind) for kind in host_key_kinds]
        self._sandbox = sandbox
        self._log = folder / "sshd.log"
        self._log.touch()
        self._service: Service | None = None

    @property
    def running(self) -> bool:
        return self._service is not None

    def start(self) -> None:
        """Returns once it listens, having made no connection that a test might count."""
        folder = self._sandbox.folder
        # The first value of an option wins, and a Match block ends with its file.
        (folder / "sshd_config.extra").write_text("\n".join(self.config) + "\n")
        lines = [
            f"Include {folder}/sshd_config.extra",
            f"ListenAddress {self.address}:{self.port}",
            *(f"HostKey {key.path}" for key in self.host_keys),
            f"SetEnv PATH={folder}/bin",
            "PidFile none",
            "LogLevel VERBOSE",
            "PermitRootLogin yes",
            "KbdInteractiveAuthentication no",
            "PermitUserRC no",
        ]
        (folder / "sshd_config").write_text("\n".join(lines) + "\n")
        starts = self.log().count(LISTENING)
        command = [tool("sshd"), "-D", "-e", "-f", folder / "sshd_config"]
        self._service = self._sandbox.start(*command, log=self._log)
        self._service.wait_for_log(LISTENING, starts + 1)

    def stop(self) -> None:
        """Cuts open connections too, as a reboot does."""
        if self._service:
            self._service.kill()
            self._service = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def log(self) -> str:
        return self._log.read_text()

    def connections(self) -> int:
        """How many TCP connections it has accepted, over all its starts."""
        return self.log().count("Connection from ")

    def logins(self) -> int:
        """How many logins have succeeded, over all its starts."""
        return sum(
            line.startswith("Accepted ") and " for " in line for line in self.log().splitlines()
        )

    def session_processes(self) -> list[list[str]]:
        """The command lines of everything that runs on behalf of clients."""
        pids = self._service.pids()[1:] if self._service else []
        return [processes.command_line(pid) for pid in pids]
