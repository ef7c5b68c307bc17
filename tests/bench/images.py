"""Copying a Docker image, against `docker save | ssh docker load`. Each sample logs in."""

import io
import os
import random
import shlex
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from lab import Machine
from lab.dockerd import busybox_tar
from lab.images import KIND, Shipping, load_image, output_of, tar_of
from lab.relay import Relay
from lab.tools import HOST_PACKAGES, NODE_MODULES, SEARCH_PATH, LabError, tool
from lab.usage import memory_mib

from .remote import seconds, timed
from .report import Figure, Row, against, under
from .rig import Rig, take_turns

MEGABYTE = 1_000_000
IMAGE = "app:dev"
FIRST_COPY, NEW_TOP_LAYER = (
    "first copy of a 300 MB image",
    "copy after a 1 MB top layer has changed",
)
PLAIN_PIPE = r"`docker save \| ssh docker load`"
# Debian's programs, npm packages and Python packages, with the megabytes to take of each.
LAYERS = {HOST_PACKAGES / "usr": 110, NODE_MODULES: 110, Path(sys.prefix): 77}


def files_under(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders.sort()
        paths = (Path(folder, name) for name in sorted(names))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def layer_of(top: Path, megabytes: int) -> bytes:
    """The first files of a folder that add up to this size."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in files_under(top):
            if archive.tell() + path.stat().st_size <= megabytes * MEGABYTE:
                tar.add(path, f"{top.name}/{path.relative_to(top)}")
    if archive.tell() < 0.99 * megabytes * MEGABYTE:
        raise LabError(f"{top} has less than {megabytes} MB")
    return archive.getvalue()


def with_a_real_store(rig: Rig, flavour: str, *, sshd: bool) -> Machine:
    """The lab's usual store copies every layer below each new one, as no real host does."""
    machine = rig.lab.machine(sshd=sshd)
    machine.docker.flavour, machine.docker.build_of_29 = flavour, "docker-29-optimised"
    machine.docker.settings = {"data-root": str(rig.lab.folder("data"))}
    if flavour == "debian":
        machine.docker.settings["storage-driver"] = "overlay2"
    machine.docker.start()
    return machine


class Bench:
    def __init__(self, rig: Rig, flavour: str) -> None:
        self.host, self.local = (
            with_a_real_store(rig, flavour, sshd=True),
            with_a_real_store(rig, flavour, sshd=False).docker,
        )
        self.shipping, self.route = Shipping(rig.lab, self.local, self.host), rig.route(self.host)
        self._ssh = shlex.join(map(str, self.route.ssh()))
        self.memory: list[float] = []
        self._environment = {"PATH": SEARCH_PATH, "HOME": str(rig.lab.root)}
        self._environment |= self.shipping.environment
        self._base = [busybox_tar(), *(layer_of(top, size) for top, size in LAYERS.items())]
        self._rng, self._version = random.Random(1), 0
        self.build()

    def build(self) -> None:
        """Gives the image a new top layer of 1 MB, which does not compress."""
        self._version += 1
        top = {"version": str(self._version).encode(), "app": self._rng.randbytes(MEGABYTE)}
        load_image(self.local, IMAGE, [*self._base, tar_of(top)])

    def empty_the_host(self) -> None:
        for image in self.host.docker.get("/images/json"):
            self.host.docker.request("DELETE", f"/images/{image['Id']}?force=1")

    def ours(self, connection: dict[str, object] | None = None) -> float:
        plugin = self.shipping.next_operation()
        inputs = self.shipping.inputs(connection=connection or self.route.connection)
        took = timed(lambda: plugin.create(KIND, inputs))
        self.memory.append(memory_mib(plugin, "VmHWM"))
        return self._checked(took)

    def theirs(self) -> float:
        return self._piped_into(f"{self._ssh} docker load")

    def theirs_with_gzip(self) -> float:
        return self._piped_into(f"gzip -1 | {self._ssh} docker load")

    def without_a_network(self) -> float:
        return self._piped_into(f"docker --host unix://{self.host.docker.path} load")

    def _piped_into(self, load: str) -> float:
        command = [tool("bash"), "-o", "pipefail", "-c", f"docker save {IMAGE} | {load}"]
        options = {"env": self._environment, "stdout": subprocess.DEVNULL}
        return self._checked(timed(lambda: subprocess.run(command, check=True, **options)))

    def _checked(self, took: float) -> float:
        if output_of(self.host.docker, IMAGE) != str(self._version):
            raise LabError("the host does not run the image that was copied")
        return took


def after(prepare: Callable[[], None], copy: Callable[[], float]) -> float:
    prepare()
    return copy()


def copies(rig: Rig, rounds: int) -> list[Row]:
    bench, rows = Bench(rig, "debian"), []
    for measure, prepare, target in [
        (FIRST_COPY, bench.empty_the_host, 1.5),
        (NEW_TOP_LAYER, bench.build, 3),
    ]:
        ours, theirs, direct = (
            partial(after, prepare, copy)
            for copy in (bench.ours, bench.theirs, bench.without_a_network)
        )
        own, other, floor = seconds(
            *take_turns(ours, theirs, rounds), [direct() for _ in range(rounds)]
        )
        name = f"{measure}, {rig.where}"
        rows.append(against(name, own, PLAIN_PIPE, other, target))
        rows.append(
            against(name, own, r"`docker save \| docker load` with no network", floor, None)
        )

    relay, sent = Relay(rig.lab, bench.host), []
    for prepare in (bench.empty_the_host, bench.build):
        prepare()
        carried = relay.count_next()
        bench.ours(relay.connection())
        sent.append(Figure([carried[0] / MEGABYTE], "MB"))
    return [
        *rows,
        under("sent for the first copy", sent[0], None),
        under("sent after the top layer has changed", sent[1], 2),
        under("peak memory", Figure([max(bench.memory)], "MiB"), 100),
    ]


def from_the_containerd_store(rig: Rig, rounds: int) -> list[Row]:
    bench = Bench(rig, "29-containerd")
    ours, theirs = (partial(after, bench.build, copy) for copy in (bench.ours, bench.theirs))
    own, other = seconds(*take_turns(ours, theirs, rounds))
    return [against(f"{NEW_TOP_LAYER}, 29-containerd, {rig.where}", own, PLAIN_PIPE, other, 3)]


def over_an_uplink(flavour: str, target: float, rig: Rig, rounds: int) -> list[Row]:
    """A sample of the rival takes most of a minute, so there is no warm-up."""
    bench, rows = Bench(rig, flavour), []
    for measure, prepare, at_least in [
        (FIRST_COPY, bench.empty_the_host, 1.1),
        (NEW_TOP_LAYER, bench.build, target),
    ]:
        ours, theirs = (
            partial(after, prepare, each) for each in (bench.ours, bench.theirs_with_gzip)
        )
        own, other = seconds(*take_turns(ours, theirs, rounds, warm_up=False))
        rival = r"`docker save \| gzip -1 \| ssh docker load`"
        rows.append(against(f"{measure}, {flavour}, {rig.where}", own, rival, other, at_least))
    return rows
