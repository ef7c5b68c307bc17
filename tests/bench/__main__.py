"""Prints the benchmark's table. A missed target is a result; only a broken run is a failure."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial

from lab import Lab
from lab.tools import LabError

from . import (
    compose,
    deployment,
    footprint,
    forwarding,
    images,
    remote,
    slow_clients,
    uplink,
    waits,
)
from .report import Row, surroundings, table
from .rig import Rig, on_an_uplink

# Name: what measures it, the round-trip time in ms, and the default number of rounds.
MEASURES: dict[str, tuple[Callable[[Rig, int], list[Row]], int, int]] = {
    "direct": (forwarding.connect_directly, 0, 9),
    "dial-stdio": (forwarding.connect_by_dial_stdio, 0, 9),
    "direct-50ms": (forwarding.connect_directly, 50, 3),
    "dial-stdio-50ms": (forwarding.connect_by_dial_stdio, 50, 3),
    "down": (partial(forwarding.bulk, "download", 1.2), 0, 7),
    "up": (partial(forwarding.bulk, "upload", 1.2), 0, 7),
    "down-50ms": (partial(forwarding.bulk, "download", 3), 50, 3),
    "up-50ms": (partial(forwarding.bulk, "upload", 0.95), 50, 7),
    "echo": (forwarding.round_trips, 0, 45),
    "echo-50ms": (forwarding.round_trips, 50, 3),
    "slow-clients": (slow_clients.directly, 0, 3),
    "slow-clients-bastion": (slow_clients.behind_a_bastion, 0, 3),
    "wait": (partial(waits.after_listening, 2), 0, 7),
    "wait-40s": (partial(waits.after_listening, 40), 0, 7),
    "wait-90s": (partial(waits.after_listening, 90), 0, 7),
    "wait-50ms": (partial(waits.after_listening, 2), 50, 3),
    "pulumi": (deployment.up, 0, 5),
    "pulumi-50ms": (deployment.up, 50, 5),
    "commands": (remote.commands, 50, 5),
    "stdin": (remote.large_stdin, 0, 5),
    "stdin-50ms": (remote.large_stdin, 50, 5),
    "first-copy": (remote.first_copy, 50, 7),
    "later-copies": (remote.later_copies, 50, 7),
    "many-files": (remote.many_files, 50, 3),
    "large-file": (remote.large_file, 0, 1),
    "node-modules": (on_an_uplink(uplink.node_modules), 50, 3),
    "edited-archive": (on_an_uplink(uplink.edited_archive), 50, 5),
    "images": (images.copies, 50, 3),
    "images-containerd": (images.from_the_containerd_store, 50, 3),
    "images-uplink": (on_an_uplink(partial(images.over_an_uplink, "29-classic", 8)), 50, 1),
    "images-uplink-containerd": (
        on_an_uplink(partial(images.over_an_uplink, "29-containerd", 20)),
        50,
        1,
    ),
    "compose": (compose.release, 50, 9),
    "start": (footprint.start, 0, 31),
    "memory": (footprint.idle_memory, 0, 3),
    "many-waits": (waits.many_at_once, 0, 5),
    "equal-waits": (waits.equal_ones, 0, 5),
    "5000-waits": (waits.thousands, 0, 3),
}


def known_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in MEASURES]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(MEASURES)}")
    return names


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def measure(name: str, rounds: int | None) -> list[Row]:
    """Each measure has a lab of its own, so that it gives the same figures alone as in a run."""
    function, rtt_ms, default_rounds = MEASURES[name]
    start = time.monotonic()
    with Lab() as lab:
        try:
            rows = function(Rig(lab, rtt_ms), rounds or default_rounds)
        except Exception:
            for file, text in lab.logs().items():
                print(f"--- {file}\n{text[-1000:]}", file=sys.stderr)
            print(f"--- {name} broke", file=sys.stderr)
            raise
    print(f"{name}: measured in {time.monotonic() - start:.0f} s", file=sys.stderr)
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument(
        "--only",
        type=known_names,
        default=list(MEASURES),
        metavar="NAME[,NAME]",
        help=", ".join(MEASURES),
    )
    parser.add_argument("--rounds", type=positive, metavar="N", help="samples for each median")
    options = parser.parse_args()
    rows: dict[str, list[Row]] = {}
    try:
        described = surroundings()
        for name in options.only:
            rows[name] = measure(name, options.rounds)
    except LabError as error:
        print(f"The benchmark cannot run: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        # What was measured before a break is still worth having.
        if rows:
            print(f"{table(rows)}\n\n{described}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
