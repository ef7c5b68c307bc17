"""A machine's Docker daemon."""

import io
import json
import tarfile

from .docker_api import DockerApi
from .sandbox import Sandbox, Service
from .tools import SEARCH_PATH, peer, tool

IMAGE = "busybox:latest"
LISTENING = "API listen on"
SOCKET = "/run/docker.sock"
EARLY_SOCKET = "/run/lab/docker.sock"
DATA_ROOT = "/run/lab/docker-data"
WITH_LOOPBACK = ["sh", "-c", 'busybox ip link set lo up && exec "$@"', "sh"]
# The first is Debian's. The others come from `make peer-tools`.
FLAVOURS = ("debian", "29-classic", "29-containerd")


class Dockerd(DockerApi):
    """Has a network namespace of its own, so it reaches no registry and leaves no bridge.

    Changes to `flavour` and `settings` take effect at the next start.
    """

    # What every daemon gets in its environment, as NAME=VALUE.
    common_variables: tuple[str, ...] = ()

    def __init__(self, sandbox: Sandbox, cgroup: str) -> None:
        super().__init__(str(sandbox.path(SOCKET)))
        self.flavour = FLAVOURS[0]
        self.settings: dict[str, object] = {}
        self.build_of_29 = "docker-29"
        self._sandbox = sandbox
        self._cgroup = cgroup
        self._log = sandbox.folder / "dockerd.log"
        self._log.touch()
        self._service: Service | None = None

    def install_client(self) -> None:
        """Puts `docker` on the machine's PATH, which `start` also does."""
        client = self._sandbox.folder / "bin/docker"
        if not client.is_symlink():
            client.symlink_to("/run/lab/docker")

    def start(self) -> None:
        """Returns once /var/run/docker.sock answers and has the busybox image."""
        config = self._sandbox.folder / "daemon.json"
        config.write_text(json.dumps(self._settings() | self.settings))
        starts = self._log.read_text().count(LISTENING)
        program = [tool("dockerd")]
        if self.flavour != "debian":
            daemon = peer(self.build_of_29, "dockerd")
            program = ["env", f"PATH={daemon.parent}:{SEARCH_PATH}", daemon]
        program = ["env", *self.common_variables, *program]
        command = ["unshare", "--net", *WITH_LOOPBACK, *program, "--config-file", config]
        self._service = self._sandbox.start(*command, log=self._log)
        self._service.wait_for_log(LISTENING, starts + 1)
        # The socket gets its usual name last, so that no client finds the image missing.
        early = self._sandbox.path(EARLY_SOCKET)
        if starts == 0:
            DockerApi(str(early)).post(f"/images/create?fromSrc=-&repo={IMAGE}", busybox_tar())
        self.install_client()
        early.rename(self.path)

    def join_a_swarm(self) -> None:
        """Starts a swarm of one, which secrets and configs need."""
        addresses = {"ListenAddr": "127.0.0.1:2377", "AdvertiseAddr": "127.0.0.1:2377"}
        self.post("/swarm/init", json.dumps(addresses).encode())

    def stop(self) -> None:
        """Stops the daemon, which keeps its data for the next start."""
        if self._service:
            self._sandbox.path(SOCKET).unlink()
            self._service.stop()
            self._service = None

    def _settings(self) -> dict[str, object]:
        settings: dict[str, object] = {
            "hosts": [f"unix://{EARLY_SOCKET}"],
            "data-root": DATA_ROOT,
            "storage-driver": "vfs",
            "cgroup-parent": self._cgroup,
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "bridge": "none",
            "iptables": False,
            "ip-forward": False,
            "ip-masq": False,
            "userland-proxy": False,
            "shutdown-timeout": 1,
        }
        if self.flavour != "debian":
            has_containerd_store = self.flavour == "29-containerd"
            # Debian's runc knows no time namespaces.
            features = {"time-namespaces": False, "containerd-snapshotter": has_containerd_store}
            driver = "overlayfs" if has_containerd_store else "overlay2"
            settings |= {"features": features, "storage-driver": driver, "ip6tables": False}
        return settings


def busybox_tar() -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(tool("busybox").resolve(), "bin/busybox")
        for applet in ("sh", "sleep", "cat", "echo", "httpd", "true"):
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(link)
    return archive.getvalue()
