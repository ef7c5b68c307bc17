"""That `make bench` still runs. Its figures are not judged here."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


def bench(*arguments):
    command = [sys.executable, "-m", "bench", *arguments]
    return subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False
    )


@pytest.mark.scenario
def test_the_cheapest_rows_give_figures():
    run = bench("--only", "direct,echo-50ms,later-copies,start", "--rounds", "1")
    assert run.returncode == 0, run.stdout + run.stderr
    figure, verdict = r"[\d.]+ ms", r"[^|]+ \| (met|\*\*missed\*\*) \|$"
    for row in (
        rf"direct \| [^|]+ \| {figure} \| `ssh://`: {figure} \| [\d.]+x \| {verdict}",
        rf"echo-50ms \| [^|]+ \| {figure} \| `ssh -L`: {figure} \| [\d.]+x \| {verdict}",
        rf"later-copies \| [^|]+ \| [\d.]+ s \| `rsync -a --fsync`: [^|]+ \| [\d.]+x \| {verdict}",
        rf"start \| [^|]+ \| {figure} \|  \|  \| {verdict}",
    ):
        assert re.search(rf"^\| {row}", run.stdout, re.MULTILINE), run.stdout
    assert re.search(r"Hardware: \d+ cores.*Versions: .*OpenSSH", run.stdout, re.DOTALL)


def test_an_unknown_row_is_refused_with_the_known_names():
    run = bench("--only", "start,sideways")
    assert run.returncode == 2
    assert "'sideways' is not one of direct, " in run.stderr
