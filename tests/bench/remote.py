"""Commands and files, against ssh, tar and rsync. Every sample includes its own login."""

import os
import random
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from lab.plugin import Resource
from lab.site import Site, read_tree, write_tree
from lab.tools import SEARCH_PATH, LabError
from lab.usage import memory_mib

from .report import Figure, Row, against, under
from .rig import Rig, take_turns

COMMANDS = 20
STDIN_BYTES = 16 << 20
FILES = 2000
FILES_IN_A_FOLDER = 40


class Bench:
    """A host with GNU's tools, rsync, gzip, zstd and openssl, and a local folder to copy there."""

    def __init__(self, rig: Rig) -> None:
        self.site = Site(rig.lab)
        self.site.add_programs("rsync", "zstd", "openssl")
        self.route = rig.route(self.site.machine)
        self.where = rig.where
        self._lab = rig.lab

    def source(self, files: int) -> Path:
        """Files of 100 to 2,000 bytes, which do not compress well."""
        rng = random.Random(1)
        names = (
            f"part-{n // FILES_IN_A_FOLDER}/file-{rng.randbytes(4).hex()}" for n in range(files)
        )
        tree = {name: rng.randbytes(rng.randint(50, 1000)).hex() for name in names}
        return write_tree(self._lab.folder("source"), tree)

    def new_path(self) -> Path:
        return self._lab.folder("target") / "app"

    def inputs(self, **inputs: object) -> dict[str, object]:
        return self.site.inputs(connection=self.route.connection, **inputs)

    def ours(self, work: Callable[[], object]) -> float:
        """Each operation has a new plugin process, which has not logged in."""
        self.site.next_operation()
        return timed(work)

    def shell(self, command: str) -> float:
        environment = {"PATH": SEARCH_PATH, "HOME": str(self._lab.root)}
        options = {"env": environment, "stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        return timed(lambda: subprocess.run(["sh", "-ec", command], check=True, **options))

    def ssh(self, *options: str) -> str:
        return shlex.join(map(str, self.route.ssh(*options)))

    def rsync(self, options: str, source: Path, path: Path) -> float:
        ssh = shlex.quote(shlex.join(map(str, self.route.ssh()[:-1])))
        return self.shell(f"rsync {options} -e {ssh} {source}/ {self.route.address}:{path}")

    def copy(self, source: Path, path: Path) -> Resource:
        return self.site.plugin.create("SshDirectory", self.inputs(source=source, path=path))


def timed(work: Callable[[], object]) -> float:
    # Otherwise one side would pay for writing out the files of the other.
    os.sync()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds(*sides: list[float]) -> list[Figure]:
    return [Figure(side, "s") for side in sides]


def demand_equal(source: Path, path: Path) -> None:
    if read_tree(path) != read_tree(source):
        raise LabError(f"{path} is no copy of {source}")


def commands(rig: Rig, rounds: int) -> list[Row]:
    bench, logins = Bench(rig), set()
    site, sshd = bench.site, bench.site.machine.sshd

    def ours() -> float:
        before, inputs = sshd.logins(), bench.inputs(create="echo hello")
        took = bench.ours(
            lambda: [site.plugin.create("SshCommand", inputs) for _ in range(COMMANDS)]
        )
        logins.add(sshd.logins() - before)
        return took

    def theirs() -> float:
        control = f"-oControlPath={rig.lab.folder('control')}/socket"
        ssh = bench.ssh(control, "-oControlMaster=auto", "-oControlPersist=30")
        took = bench.shell(f"{ssh} echo hello\n" * COMMANDS)
        bench.shell(bench.ssh(control, "-q", "-Oexit"))
        return took

    own, other = seconds(*take_turns(ours, theirs, rounds))
    measure, note = f"{COMMANDS} commands in a row, {rig.where}", f"Logins of ours: {max(logins)}."
    return [against(measure, own, "`ssh` with ControlMaster", other, 1.5, note)]


def large_stdin(rig: Rig, rounds: int) -> list[Row]:
    bench, file = Bench(rig), rig.lab.folder("stdin") / "dump.sql"
    line = "INSERT INTO notes VALUES (4711, 'it''s a line of a dump', '2001-02-03');\n"
    file.write_text((line * (STDIN_BYTES // len(line) + 1))[:STDIN_BYTES])
    command = f"[ $(wc -c) = {STDIN_BYTES} ]"
    inputs = bench.inputs(create=command, stdin=file.read_text())

    def ours() -> float:
        return bench.ours(lambda: bench.site.plugin.create("SshCommand", inputs))

    def theirs() -> float:
        return bench.shell(f"{bench.ssh()} {shlex.quote(command)} <{file}")

    own, other = seconds(*take_turns(ours, theirs, rounds))
    return [against(f"16 MiB of `stdin`, {rig.where}", own, "`ssh`", other, 0.5)]


def first_copy(rig: Rig, rounds: int) -> list[Row]:
    bench = Bench(rig)
    source = bench.source(FILES)

    def into_a_new_folder(copy: Callable[[Path], float]) -> Callable[[], float]:
        def sample() -> float:
            path = bench.new_path()
            took = copy(path)
            demand_equal(source, path)
            return took

        return sample

    def by_tar(path: Path) -> float:
        unpack = shlex.quote(f"mkdir {path} && tar -xf - -C {path}")
        return bench.shell(f"tar -cf - -C {source} . | {bench.ssh()} {unpack}")

    ours = into_a_new_folder(lambda path: bench.ours(lambda: bench.copy(source, path)))
    rows, measure = [], f"first copy of {FILES} small files, {rig.where}"
    for rival, copy, target in [
        (r"`tar \| ssh`", by_tar, 0.8),
        ("`rsync -a`", lambda path: bench.rsync("-a", source, path), 1),
        ("`rsync -a --fsync`", lambda path: bench.rsync("-a --fsync", source, path), 1),
    ]:
        own, other = seconds(*take_turns(ours, into_a_new_folder(copy), rounds))
        rows.append(against(measure, own, rival, other, target))
    return rows


def later_copies(rig: Rig, rounds: int) -> list[Row]:
    bench = Bench(rig)
    site, source, path, rsynced = (
        bench.site,
        bench.source(FILES),
        bench.new_path(),
        bench.new_path(),
    )
    state, edited = [bench.copy(source, path)], next(source.glob("*/*"))
    bench.rsync("-a", source, rsynced)

    def after_an_edit(copy: Callable[[], float], target: Path) -> Callable[[], float]:
        def sample() -> float:
            edited.write_text(edited.read_text() + "more")
            took = copy()
            demand_equal(source, target)
            return took

        return sample

    def update() -> None:
        site.plugin.diff(state[0], state[0].inputs)
        state[0] = site.plugin.update(state[0], state[0].inputs)

    changed = take_turns(
        after_an_edit(lambda: bench.ours(update), path),
        after_an_edit(lambda: bench.rsync("-a --fsync", source, rsynced), rsynced),
        rounds,
    )
    refreshed = take_turns(
        lambda: bench.ours(lambda: site.plugin.read(state[0])),
        lambda: bench.rsync("-acn", source, rsynced),
        rounds,
    )
    rows = []
    for measure, rival, samples in [
        (f"one of {FILES} files changed", "`rsync -a --fsync`", changed),
        (f"refresh of {FILES} files", "`rsync -acn`", refreshed),
    ]:
        own, other = seconds(*samples)
        rows.append(against(f"{measure}, {rig.where}", own, rival, other, 1))
    return rows


def many_files(rig: Rig, rounds: int) -> list[Row]:
    bench, memory, state = Bench(rig), [], []
    site = bench.site

    def life_of(count: int) -> Callable[[], list[float]]:
        source = bench.source(count)

        def sample() -> list[float]:
            made, edited = [], next(source.glob("*/*"))
            steps = [
                lambda: made.append(bench.copy(source, bench.new_path())),
                lambda: made.append(site.plugin.update(made[-1], made[-1].inputs)),
                lambda: site.plugin.read(made[-1]),
            ]
            times = []
            for step in steps:
                edited.write_text(edited.read_text() + "more")
                times.append(bench.ours(step))
                memory.append(memory_mib(site.plugin, "VmHWM"))
            state.extend([len(str(made[-1].outputs)) / count] if count > FILES else [])
            return times

        return sample

    many, few = take_turns(life_of(10 * FILES), life_of(FILES), rounds, warm_up=False)
    rows, name = [], f"{10 * FILES} files, {rig.where}"
    for index, step in enumerate(["first copy", "one changed", "refresh"]):
        own, base = seconds(*([each[index] for each in side] for side in (many, few)))
        ratio = own.median / base.median
        other = f"{FILES} files: {base}"
        rows.append(Row(f"{name}: {step}", own, other, ratio, "10x or less", ratio <= 10))
    return [
        *rows,
        under(f"{name}: state", Figure(state, "bytes a file"), 100),
        under(f"{name}: peak memory", Figure([max(memory)], "MiB"), 100),
    ]


def large_file(rig: Rig, rounds: int) -> list[Row]:
    source = write_tree(rig.lab.folder("source"), {"large": ""}) / "large"
    os.truncate(source, 2 << 30)
    bench, rng = Bench(rig), random.Random(1)
    rows = copies_of(bench, source, "zeros", rounds)
    with source.open("wb") as file:
        file.writelines(rng.randbytes(1 << 20) for _ in range(2 << 10))
    return rows + copies_of(bench, source, "random bytes", rounds)


def copies_of(bench: Bench, source: Path, content: str, rounds: int) -> list[Row]:
    times, memory = [], []
    for _ in range(rounds):
        path = bench.new_path()
        inputs = bench.inputs(source=source, path=path)
        times.append(bench.ours(lambda inputs=inputs: bench.site.plugin.create("SshFile", inputs)))
        memory.append(memory_mib(bench.site.plugin, "VmHWM"))
        if path.stat().st_size != source.stat().st_size:
            raise LabError("the large file did not arrive whole")
        shutil.rmtree(path.parent)
    name = f"one file of 2 GiB of {content}, {bench.where}"
    return [
        under(f"{name}: time", Figure(times, "s"), None),
        under(f"{name}: peak memory", Figure(memory, "MiB"), 100),
    ]
