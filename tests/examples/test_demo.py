"""What `make demo` runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.cli

DEMO = Path(__file__).parents[1] / "demo.py"


@pytest.mark.scenario
def test_the_demo_shows_each_wait_and_ends_clean():
    run = subprocess.run(
        [sys.executable, DEMO],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    story = [
        "==> pulumi up",
        "refused",
        "Docker command was not found",
        "waiting for the network backend",
        "until.command",
        r"web-\w+ +running +backend",
        "==> pulumi refresh",
        "==> pulumi destroy",
        "NAMES +STATE +NETWORKS\n\n==> Done",
    ]
    rest = run.stdout
    for step in story:
        found = re.search(step, rest)
        assert found, f"{step!r} is missing or out of order:\n{run.stdout}"
        rest = rest[found.end() :]


def test_the_demo_says_when_it_lacks_root():
    # Imports come first, since an ordinary user may be unable to read the checkout.
    script = "import demo, os, sys; os.seteuid(65534); sys.exit(demo.main())"
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=DEMO.parent, capture_output=True, text=True, check=False
    )
    assert run.returncode == 1
    assert run.stderr.startswith("The demo cannot run: the lab needs root")
