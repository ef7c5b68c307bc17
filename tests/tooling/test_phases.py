"""tools/phases.sh, which runs the phases of CI side by side."""

import os
import re
import subprocess

import pytest
from lab.tools import REPOSITORY

# `first` ends only once `second` has run, so the two must run side by side.
MAKEFILE = """
first:; until test -e second; do sleep 0.01; done
second third:; touch $@
broken:; @echo it broke; false
"""


@pytest.fixture
def phases(tmp_path):
    (tmp_path / "Makefile").write_text(MAKEFILE)

    def run(*lanes):
        command = [REPOSITORY / "tools/phases.sh", *lanes]
        options = {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"]}, "timeout": 60}
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        return done, set(re.findall(r"(?m)^ *\d+ min \d\d s  (.+)$", done.stdout))

    return run


def test_lanes_run_side_by_side_and_each_target_is_timed(phases):
    done, timed = phases("first", "second", "--", "third")
    assert (done.returncode, timed) == (0, {"first", "second", "third", "in all"})


@pytest.mark.parametrize("lanes", [("broken third", "second"), ("second", "broken third")])
def test_a_failure_in_any_lane_is_shown_and_ends_the_run(phases, tmp_path, lanes):
    done, timed = phases(*lanes, "--", "third")
    assert (done.returncode, timed) == (1, {"broken, FAILED", "second", "in all"})
    assert "it broke" in done.stdout and not (tmp_path / "third").exists()
