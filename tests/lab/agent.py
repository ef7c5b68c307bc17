"""A real ssh-agent."""

import subprocess
from pathlib import Path

from . import processes
from .keys import Key
from .tools import SEARCH_PATH, tool
from .waiting import wait_until


class Agent:
    """Holds the keys, and the certificate beside each key that has one."""

    def __init__(self, folder: Path, *keys: Key) -> None:
        self.socket = str(folder / "agent.sock")
        environment = {"PATH": SEARCH_PATH, "HOME": str(folder), processes.MARK: str(folder)}
        log = folder / "agent.out"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [tool("ssh-agent"), "-D", "-a", self.socket],
                stdin=subprocess.DEVNULL,
                stdout=output,
                env=environment,
            )
        wait_until(lambda: "Agent pid" in log.read_text(), "ssh-agent to listen")
        if keys:
            subprocess.run(
                [tool("ssh-add"), "-q", *(key.path for key in keys)],
                stdin=subprocess.DEVNULL,
                env=environment | {"SSH_AUTH_SOCK": self.socket},
                check=True,
            )

    def stop(self) -> None:
        """Ends it, which removes its socket."""
        self._process.terminate()
        self._process.wait(timeout=60)

    def crash(self) -> None:
        """Ends it and leaves the socket behind."""
        self._process.kill()
        self._process.wait(timeout=60)
