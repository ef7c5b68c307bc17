"""The check in `make lint` that keeps the crates' layers one-way."""

import runpy
from pathlib import Path

import pytest

problems = runpy.run_path(Path(__file__).parents[2] / "tools/check_layers.py")["problems"]


def check(folder, name, source):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(source)
    return list(problems(folder, ["low", "middle", "high"]))


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("middle/a.rs", "use crate::high::Thing;"),
        ("middle/a.rs", "use crate::{\n    low::{a, b},\n    high::Thing,\n};"),
        ("middle/a.rs", "fn f() { let _ = '{'; crate::high::run(); }"),
        ("middle/a.rs", "use crate::ReExported;"),
        ("middle/mod.rs", "use super::high;"),
        ("middle/a.rs", "mod tests { use super::super::super::{high, low}; }"),
        ("loose.rs", ""),
    ],
)
def test_a_use_of_a_later_layer_is_named(tmp_path, name, source):
    [problem] = check(tmp_path, name, source)
    assert name in problem


def test_earlier_layers_comments_and_strings_pass(tmp_path):
    source = """
        // Not crate::high.
        use crate::{low::{high, b}, middle::c};
        use super::high;
        pub(crate) const TEXT: &str = "crate::high {";
        mod tests { use super::super::high; }
    """
    assert check(tmp_path, "middle/a.rs", source) == []
