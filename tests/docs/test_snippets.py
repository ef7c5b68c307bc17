"""Every snippet comes from a file that is compiled or run."""

import textwrap

import pytest
from lab.pages import PAGES, blocks, files, name, prose

# `make lint` gives these to tsc, mypy, go vet and actionlint. tests/examples runs the YAML program
# and the compose files. `make lint-java` and `make sdk-dotnet` compile Java and C#, and
# `make check` the Rust.
SOURCES = {
    "ts": files("examples/**/*.ts"),
    "typescript": files("examples/**/*.ts"),
    "python": files("examples/**/*.py"),
    "go": files("examples/**/*.go"),
    "java": files("examples/**/*.java"),
    "csharp": files("examples/**/*.cs"),
    "rust": files("provider/plugin/src/resources/host/example.rs"),
    "yaml": files("examples/docker-yaml/Pulumi.yaml")
    + files("examples/github-actions/*.yml")
    + files("examples/**/compose.yaml"),
}
# test_commands.py checks `sh`, and `text` is for messages and listings.
NOT_SOURCE = {"sh", "text"}


def is_excerpt(snippet, source):
    """Whether the snippet is a run of whole lines of the source, at any indentation."""
    wanted, lines = snippet.splitlines(), source.splitlines()
    runs = ("\n".join(lines[start : start + len(wanted)]) for start in range(len(lines)))
    return bool(snippet.strip()) and "\n".join(wanted) in map(textwrap.dedent, runs)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_each_block_is_an_excerpt(page):
    text = page.read_text()
    assert "```" not in prose(text), "a fence is not closed"
    for language, code in blocks(text):
        if language not in NOT_SOURCE:
            assert language in SOURCES, f"mark this block as text or sh, or check it:\n{code}"
            found = any(is_excerpt(code, file.read_text()) for file in SOURCES[language])
            assert found, f"no file under examples/ has these lines:\n{code}"


def test_only_whole_unchanged_lines_are_an_excerpt():
    source = "function f() {\n    one();\n    two();\n    three();\n}\n"
    ((language, code),) = blocks("1. Call:\n\n   ```ts\n   one();\n   two();\n   ```\n")
    assert language == "ts"
    assert is_excerpt(code, source)
    for other in ["one();\nthree();\n", "one()\n", "four();\n", "\n"]:
        assert not is_excerpt(other, source)
