"""A source folder as a real checkout has it: with private files, and with `.git`."""

from pathlib import Path

from .site import write_tree

CHECKOUT = {".env": "KEY=1\n", "keys/id": "key\n", "run": "#!", "page": "page\n"}
GIT = {".git/config": "url\n", "lib/.git": "gitdir\n"} | {f".git/{n}": "" for n in range(30)}


def checkout(top: Path) -> Path:
    write_tree(top, CHECKOUT | GIT)
    for name, private in {".env": 0o600, "keys": 0o700, "run": 0o750}.items():
        (top / name).chmod(private)
    return top
