"""A machine's OpenSSH server."""

import contextlib
import functools
import re
import subprocess
from collections.abc import Iterable, Iterator

from . import processes
from .keys import Key
from .sandbox import Sandbox, Service
from .tools import NEW_OPENSSH, tool
from .waiting import wait_until

LISTENING = "Server listening on"
# Debian has no such folder, so it is made in a layer that only the machine sees.
MAKE_VAR_EMPTY = """cd /run/lab; mkdir -p var/empty var.work
mount -t overlay -o lowerdir=/var,upperdir=var,workdir=var.work overlay /var"""


@functools.cache
def _version() -> tuple[int, ...]:
    said = subprocess.run([tool("sshd"), "-V"], capture_output=True, text=True, check=False).stderr
    return tuple(map(int, re.findall(r"OpenSSH_(\d+)\.(\d+)", said)[0]))


def _without_penalties() -> list[str]:
    """From 9.8 on, the failed logins of one test would shut out the next on a shared machine."""
    return ["PerSourcePenalties no"] if _version() >= (9, 8) else []


class Sshd:
    """Changes to `config`, `host_keys`, `address` and `is_new` take effect at the next start."""

    # What every server gets, unless its own `config` has the option.
    common_config: tuple[str, ...] = ()
    # Whether each connection starts the program afresh. From 9.8 on it always does.
    executes_itself_again = True
    WRONG_PASSWORD = r"Failed (?:password|keyboard-interactive/pam) for"
    LOGIN_BEGUN = r"Accepted |Failed |Postponed |authenticating user|[Ii]nvalid user"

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
        # OpenSSH 10.5, which keeps its default penalties.
        self.is_new = False
        folder = sandbox.folder
        self.host_keys = [Key.generate(folder / f"host_{kind}", kind) for kind in host_key_kinds]
        self._sandbox = sandbox
        self._log = folder / "sshd.log"
        self._log.touch()
        self._service: Service | None = None

    @property
    def running(self) -> bool:
        return self._service is not None

    @property
    def known_hosts_name(self) -> str:
        return f"[{self.address}]:{self.port}"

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
            *self.common_config,
            "PidFile none",
            "LogLevel VERBOSE",
            "PermitRootLogin yes",
            "KbdInteractiveAuthentication no",
            "PermitUserRC no",
            *([] if self.is_new else _without_penalties()),
        ]
        (folder / "sshd_config").write_text("\n".join(lines) + "\n")
        if self.is_new and not self._sandbox.path("/var/empty").exists():
            self._sandbox.run("sh", "-ec", MAKE_VAR_EMPTY)
        starts = self.log().count(LISTENING)
        command = [
            NEW_OPENSSH / "sshd" if self.is_new else tool("sshd"),
            "-D",
            "-e",
            "-f",
            folder / "sshd_config",
        ]
        if not (self.executes_itself_again or self.is_new or _version() >= (9, 8)):
            command.append("-r")
        self._service = self._sandbox.start(*command, log=self._log)
        self._service.wait_for_log(LISTENING, starts + 1)

    def stop(self) -> None:
        """Cuts open connections too, as a reboot does."""
        if self._service:
            self._service.kill()
            self._service = None

    def reconfigure(self, *config: str) -> None:
        self.config = list(config)
        self.restart()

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

    def wrong_passwords(self) -> int:
        """How many it has turned down, by either method. It first waits for clients to leave."""
        return len(re.findall(self.WRONG_PASSWORD, self._settled_log()))

    @contextlib.contextmanager
    def expecting_no_credentials(self) -> Iterator[None]:
        """Asserts that a client connects during the block and leaves before it names a user."""
        start, connections = len(self._settled_log()), self.connections()
        yield
        said = self._settled_log()[start:]
        assert self.connections() > connections
        assert not re.search(self.LOGIN_BEGUN, said), said

    def _settled_log(self) -> str:
        wait_until(lambda: not self.session_processes(), "the server's clients to leave")
        return self.log()

    def session_processes(self) -> list[list[str]]:
        """The command lines of everything that runs on behalf of clients."""
        pids = self._service.pids()[1:] if self._service else []
        return [processes.command_line(pid) for pid in pids]
