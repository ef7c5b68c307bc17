"""A guest under systemd-nspawn, which boots in seconds and shares this computer's kernel."""

import subprocess
from pathlib import Path

from . import processes
from .guest import Guest
from .tools import GUEST, SEARCH_PATH, LabError, tool


class NspawnGuest(Guest):
    """What it writes outside /run and /tmp shows in `disk`, and stays there when it has gone."""

    _holder: subprocess.Popen[bytes] | None = None
    _forwarder: subprocess.Popen[bytes] | None = None

    def _start(self) -> None:
        self.write(
            "/etc/systemd/network/wire.network",
            "[Match]\nName=wire\n[Network]\nAddress=10.77.0.2/24\nIPv6AcceptRA=no",
        )
        # Its kernel settings are read-only, and its root is an overlay already.
        if not (self.disk / "etc/docker/daemon.json").exists():
            self.write("/etc/docker/daemon.json", '{"ip-forward": false, "storage-driver": "vfs"}')
        environment = {"PATH": SEARCH_PATH, processes.MARK: str(self.folder)}
        namespaces = ["--mount", "--pid", "--ipc", "--net", "--uts", "--mount-proc"]
        script = ["sh", Path(__file__).with_name("nspawn.sh"), self.folder, GUEST]
        listening = f"TCP-LISTEN:{self.port},bind={self.address},reuseaddr,fork,nodelay"
        with (self.folder / "console.log").open("a") as log:
            self._holder = subprocess.Popen(
                [tool("unshare"), *namespaces, "--fork", "--kill-child", *script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                start_new_session=True,
            )
        assert self._holder.stdout
        if self._holder.stdout.readline() != b"started\n":
            raise LabError(f"cannot start a guest: {(self.folder / 'console.log').read_text()}")
        self._forwarder = subprocess.Popen(
            [tool("socat"), listening, f"UNIX-CONNECT:{self.folder}/ssh.sock"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
        )

    def destroy(self) -> None:
        if self._forwarder:
            self._forwarder.terminate()
            self._forwarder.wait()
        if self._holder and self._holder.returncode is None:
            self._holder.communicate(timeout=60)
