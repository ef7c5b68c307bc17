"""The namespaces of one machine, and the processes that run in them."""

import signal
import subprocess
from pathlib import Path

from . import processes
from .tools import SEARCH_PATH, LabError, tool
from .waiting import wait_until

NAMESPACES = ["--mount", "--pid", "--ipc"]
PAM = "".join(f"{kind} required pam_unix.so\n" for kind in ("auth", "account", "password"))
PAM += "session required pam_permit.so\n"


class Sandbox:
    """Private mounts and process ids. The network is this computer's loopback, or else its own."""

    def __init__(self, folder: Path, *, own_network: bool = False) -> None:
        self.folder = folder
        self._namespaces = [*NAMESPACES, *(["--net"] if own_network else [])]
        self._environment = {
            "PATH": SEARCH_PATH,
            "HOME": str(folder / "home/root"),
            processes.MARK: str(folder),
        }
        (folder / "etc/pam.d").mkdir()
        (folder / "etc/pam.d/sshd").write_text(PAM)
        unshare = [tool("unshare"), *self._namespaces, "--fork", "--kill-child", "--mount-proc"]
        boot = ["sh", Path(__file__).with_name("boot.sh"), folder, tool("docker").resolve()]
        self._holder = subprocess.Popen(
            [*unshare, *boot],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self._environment,
            text=True,
            start_new_session=True,
        )
        assert self._holder.stdout
        if (said := self._holder.stdout.readline()) != "booted\n":
            raise LabError(f"cannot make the namespaces for a machine: {said}")
        self.init = processes.descendants(self._holder.pid)[0]
        self._services: list[Service] = []

    def path(self, inside: str) -> Path:
        """A file of the machine as seen from outside. It must not cross an absolute symlink."""
        return Path(f"/proc/{self.init}/root{inside}")

    def attempt(
        self, *command: str | Path, stdin: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        """Runs a command as root, which may fail."""
        return subprocess.run(
            self._entering(command),
            input=stdin,
            capture_output=True,
            env=self._environment,
            check=False,
        )

    def run(self, *command: str | Path, stdin: bytes = b"") -> str:
        """Runs a command as root and returns its output."""
        done = self.attempt(*command, stdin=stdin)
        if done.returncode != 0:
            raise LabError(f"{command} failed: {done.stderr.decode()}")
        return done.stdout.decode()

    def start(self, *command: str | Path, log: Path) -> "Service":
        """Starts a server as root, appending its output to the log."""
        with log.open("a") as output:
            process = subprocess.Popen(
                self._entering(command),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=self._environment,
                start_new_session=True,
            )
        self._services.append(Service(process, log))
        return self._services[-1]

    def close(self) -> None:
        """Ends every process inside."""
        if self._holder.returncode is None:
            self._holder.communicate(timeout=60)
        for service in self._services:
            service.process.wait(timeout=60)

    def _entering(self, command: tuple[str | Path, ...]) -> list[str | Path]:
        return [tool("nsenter"), f"--target={self.init}", *self._namespaces, "--", *command]


class Service:
    """A server inside a sandbox."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process = process
        self.log = log

    def pids(self) -> list[int]:
        """The server, then everything below it."""
        return processes.descendants(self.process.pid)

    def wait_for_log(self, text: str, count: int) -> None:
        """Waits until the log holds the text that many times."""

        def logged() -> bool:
            if self.process.poll() is not None:
                raise LabError(f"{self.log.stem} did not start:\n{self.log.read_text()[-2000:]}")
            return self.log.read_text().count(text) >= count

        wait_until(logged, f"{text!r} in {self.log}")

    def stop(self) -> None:
        """Asks the server to end, and waits for that."""
        processes.send(self.pids()[:1], signal.SIGTERM)
        self.process.wait(timeout=60)

    def kill(self) -> None:
        """Kills the server and everything below it, connections included."""
        processes.send(self.pids(), signal.SIGKILL)
        self.process.wait(timeout=60)
