"""Figures, targets, and the Markdown that shows them."""

import math
import os
import platform
import re
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from lab.tools import REPOSITORY, plugin_binary, tool


def rounded(value: float) -> str:
    """At least three significant digits, and never an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:.{decimals}f}"


@dataclass(frozen=True)
class Figure:
    samples: list[float]
    unit: str

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def __str__(self) -> str:
        low, high = min(self.samples), max(self.samples)
        spread = f" ({rounded(low)} to {rounded(high)})" if low < high else ""
        return f"{rounded(self.median)} {self.unit}{spread}"


@dataclass(frozen=True)
class Row:
    """`met` is None where there is no target."""

    measure: str
    ours: Figure
    other: str = ""
    ratio: float | None = None
    target: str = ""
    met: bool | None = None
    note: str = ""


def against(
    measure: str, ours: Figure, rival: str, theirs: Figure, at_least: float | None, note: str = ""
) -> Row:
    """A row whose ratio is above 1 when we are the faster."""
    is_rate = ours.unit.endswith("/s")
    ratio = ours.median / theirs.median if is_rate else theirs.median / ours.median
    target, met = (f"{at_least:.3g}x or more", ratio >= at_least) if at_least else ("", None)
    return Row(measure, ours, f"{rival}: {theirs}", ratio, target, met, note)


def under(measure: str, ours: Figure, limit: float | None) -> Row:
    if limit is None:
        return Row(measure, ours)
    return Row(measure, ours, target=f"under {limit:g} {ours.unit}", met=ours.median < limit)


def at_most(measure: str, ours: Figure, limit: float, note: str = "") -> Row:
    target = f"{limit:g} {ours.unit}" + (" or less" if limit else "")
    return Row(measure, ours, target=target, met=ours.median <= limit, note=note)


def table(rows: dict[str, list[Row]]) -> str:
    lines = [["name", "measure", "ours", "against", "ratio", "target", "result"], ["---"] * 7]
    notes = []
    for name, group in rows.items():
        for row in group:
            ratio = "" if row.ratio is None else f"{rounded(row.ratio)}x"
            result = {True: "met", False: "**missed**", None: ""}[row.met]
            lines.append([name, row.measure, str(row.ours), row.other, ratio, row.target, result])
            notes += [f"- {name}: {row.note}"] if row.note else []
    legend = (
        "Medians, with the range of the rounds in brackets. "
        "Against another tool, a ratio above 1 means that ours is faster."
    )
    return "\n".join([*(f"| {' | '.join(cells)} |" for cells in lines), "", legend, *notes])


def _first_line(*command: str | Path) -> str:
    environment = {"PATH": os.defpath, "PULUMI_SKIP_UPDATE_CHECK": "true"}
    # Even `pulumi version` writes a log, by default under the user's home.
    environment["PULUMI_HOME"] = str(REPOSITORY / ".tools/pulumi-home")
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    return (done.stdout or done.stderr).splitlines()[0]


def surroundings() -> str:
    """The hardware and the versions, and how busy the computer is before the run."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [
        f"plugin {_first_line(plugin_binary(), '--version')}",
        _first_line(tool("ssh"), "-V"),
        _first_line(tool("dockerd"), "--version").partition(",")[0],
        f"Pulumi {_first_line(tool('pulumi'), 'version')}",
    ]
    return (
        f"Hardware: {len(os.sched_getaffinity(0))} cores of "
        f"{model[1] if model else platform.machine()}, {memory:.0f} GiB, "
        f"Linux {platform.release()}; load {os.getloadavg()[0]:.1f} before the run.\n\n"
        f"Versions: {'; '.join(versions)}."
    )
