"""Copies of real files over a slow link, against `rsync -az`. Each sample logs in."""

import filecmp
import itertools
import random
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from lab.relay import Relay
from lab.tools import NODE_MODULES, LabError

from .images import MEGABYTE, layer_of
from .remote import Bench, seconds
from .report import Figure, Row, against, under
from .rig import Rig, take_turns

RIVAL = "`rsync -az`"
EDITS = 200


def node_modules(rig: Rig, rounds: int) -> list[Row]:
    bench, rows = Bench(rig), []

    def into_a_new_folder(copy: Callable[[Path], float]) -> Callable[[], float]:
        def sample() -> float:
            path = bench.new_path()
            took = copy(path)
            subprocess.run(["diff", "-rq", "--no-dereference", NODE_MODULES, path], check=True)
            shutil.rmtree(path)
            return took

        return sample

    ours = into_a_new_folder(lambda path: bench.ours(lambda: bench.copy(NODE_MODULES, path)))
    theirs = into_a_new_folder(lambda path: bench.rsync("-az", NODE_MODULES, path))
    own, other = seconds(*take_turns(ours, theirs, rounds, warm_up=False))
    files = [path for path in NODE_MODULES.rglob("*") if path.is_file()]
    size = sum(path.stat().st_size for path in files) // MEGABYTE
    measure = f"first copy of a node_modules of {len(files)} files and {size} MB, {rig.where}"
    rows.append(against(measure, own, RIVAL, other, 1))

    (bench.site.machine.folder / "bin/zstd").unlink()
    (own,) = seconds([ours() for _ in range(rounds)])
    return [*rows, against("the same to a host with gzip and no zstd", own, RIVAL, other, None)]


def edited_archive(rig: Rig, rounds: int) -> list[Row]:
    bench, rng = Bench(rig), random.Random(1)
    site, source = bench.site, rig.lab.folder("source") / "app.tar"
    content = layer_of(NODE_MODULES, 123) + layer_of(Path(sys.prefix), 77)
    source.write_bytes(content)
    own_copy, rsynced = bench.new_path(), bench.new_path()
    state = [site.plugin.create("SshFile", site.inputs(source=source, path=own_copy))]
    rsynced.mkdir()

    def edit() -> None:
        """Each edit inserts a line, and so shifts all that follows."""
        old = source.read_bytes()
        places = [0, *sorted(rng.randrange(len(old)) for _ in range(EDITS)), len(old)]
        parts = (old[start:end] for start, end in itertools.pairwise(places))
        source.write_bytes(f"// edit {rng.random()}\n".encode().join(parts))

    def update(connection: dict[str, object]) -> float:
        inputs = state[0].inputs | {"connection": connection}
        took = bench.ours(lambda: state.append(site.plugin.update(state.pop(), inputs)))
        return checked(own_copy, took)

    def checked(copy: Path, took: float) -> float:
        if not filecmp.cmp(source, copy, shallow=False):
            raise LabError(f"{copy} is no copy of {source}")
        return took

    own, other = [], []
    for number in range(rounds):
        shutil.copy(source, rsynced)
        edit()
        turns = [
            lambda: own.append(update(bench.route.connection)),
            # Without -I, it could skip a file that has changed within the same second.
            lambda: other.append(
                checked(rsynced / source.name, bench.rsync("-azI", source.parent, rsynced))
            ),
        ]
        for turn in turns[:: -1 if number % 2 else 1]:
            turn()

    edit()
    relay = Relay(rig.lab, site.machine)
    carried = relay.count_next()
    update(site.connection(host=relay.address))
    measure = f"a 200 MB archive with {EDITS} edits that shift its bytes, {rig.where}"
    return [
        against(measure, Figure(own, "s"), RIVAL, Figure(other, "s"), 1),
        under("sent for that, in both directions", Figure([sum(carried) / MEGABYTE], "MB"), 5),
    ]
