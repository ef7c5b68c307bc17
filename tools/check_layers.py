"""Checks that each folder of a crate uses only the folders before it. `make lint` runs this."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = {
    "provider/ssh-link/src": [
        "base",
        "formats",
        "spec",
        "session",
        "docker",
        "route",
        "connect",
        "wait",
        "pool",
        "host",
        "remote",
        "tunnel",
    ],
    "provider/plugin/src": ["framework", "resources", "cli"],
}
CRATE_ROOTS = {"lib.rs", "main.rs"}

# Comments, and string and character literals, in any of which a brace or a path means nothing.
INERT = re.compile(
    r"""//[^\n]*|/\*.*?\*/|r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL
)
TOKEN = re.compile(r"\w+|::|\S")


def tokens_of(source: str) -> list[tuple[str, int]]:
    """Each token with its line number."""
    code = INERT.sub(lambda found: "\n" * found.group().count("\n"), source)
    return [
        (token, number)
        for number, line in enumerate(code.split("\n"), 1)
        for token in TOKEN.findall(line)
    ]


def first_segments(tokens: Sequence[tuple[str, int]], start: int) -> Iterator[tuple[str, int]]:
    """The name at `start`, or the first name of each path in the `{…}` that opens there."""
    if tokens[start][0] != "{":
        yield tokens[start]
        return
    depth = 0
    for index in range(start, len(tokens)):
        token = tokens[index][0]
        depth += {"{": 1, "}": -1}.get(token, 0)
        if depth == 0:
            return
        if depth == 1 and token in "{," and tokens[index + 1][0] != "}":
            yield from first_segments(tokens, index + 1)


def names_at_crate_root(source: str, module_depth: int) -> Iterator[tuple[str, int]]:
    """What the source takes from its crate's root, through `crate::` or enough `super::`."""
    tokens = tokens_of(source)
    words = [token for token, _ in tokens]
    opens_module: list[bool] = []
    for index, word in enumerate(words):
        if word == "{":
            opens_module.append(index >= 2 and words[index - 2] == "mod")
        elif word == "}":
            opens_module.pop()
        elif word == "crate" and words[index + 1] == "::":
            yield from first_segments(tokens, index + 2)
        elif word == "super":
            steps = module_depth + sum(opens_module)
            if words[index : index + 2 * steps] == ["super", "::"] * steps:
                yield from first_segments(tokens, index + 2 * steps)


def problems(folder: Path, layers: Sequence[str]) -> Iterator[str]:
    for file in sorted(folder.rglob("*.rs")):
        parts = file.relative_to(folder).parts
        if parts[0] in CRATE_ROOTS:
            continue
        if parts[0] not in layers:
            yield f"{file}: is in none of the layers ({', '.join(layers)})"
            continue
        allowed = layers[: layers.index(parts[0]) + 1]
        for name, line in names_at_crate_root(
            file.read_text(encoding="utf-8"), len(parts) - (file.name == "mod.rs")
        ):
            # The root of a crate sees every layer, so nothing may be taken from there but a layer.
            if name not in allowed:
                yield f"{file}:{line}: uses {name}, and may use only {', '.join(allowed)}"


if __name__ == "__main__":
    found = [
        problem for folder, layers in LAYERS.items() for problem in problems(ROOT / folder, layers)
    ]
    sys.exit("\n".join(found) or None)
