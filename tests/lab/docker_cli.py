"""The real `docker` command, pointed at a tunnel."""

import subprocess
from pathlib import Path

from .tools import tool
from .tunnel import Tunnel


class DockerCli:
    def __init__(self, tunnel: Tunnel, home: Path) -> None:
        self.environment = {
            "DOCKER_HOST": tunnel.docker_host,
            "HOME": str(home),
            # BuildKit needs a plugin that Debian does not package with the client.
            "DOCKER_BUILDKIT": "0",
        }

    def start(self, *args: str | Path) -> subprocess.Popen[bytes]:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([tool("docker"), *args], env=self.environment, **pipes)

    def run(self, *args: str | Path, stdin: bytes = b"") -> bytes:
        with self.start(*args) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout=120)
            finally:
                process.kill()
        assert process.returncode == 0, stderr
        return stdout
