"""Every hint in the source is followed in a test, or is listed here with the reason why not."""

import ast
import re

from lab.tools import REPOSITORY

CANNOT_FOLLOW = {
    "add the key to an SSH agent with `ssh-add`, or set": "It takes a FIDO key and a finger.",
    "check that this machine has a shell": "Root can always start /bin/sh.",
    "set `localPort` to a port above 1023": "Root can listen on any port.",
    "upgrade the CLI": "The lab has one version of the Pulumi CLI, which is new enough.",
    "remove `client`: the built-in one reads ssh_config": "Only Windows shows it.",
}


def hints_in_source():
    sources = [file.read_text() for file in REPOSITORY.glob("provider/*/src/**/*.rs")]
    literals = re.findall(r'\bhint!\(\s*("(?:[^"\\]|\\.)*")', "".join(sources), re.DOTALL)
    return {ast.literal_eval(re.sub(r"\\\n\s*", "", each)) for each in literals}


def hints_in_tests():
    files = REPOSITORY.glob("tests/**/test_*.py")
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    return {ast.literal_eval(call.args[0]) for call in calls if ast.unparse(call.func) == "Hint"}


def the_one_with(words, hints):
    found = [words] if words in hints else [hint for hint in hints if words in hint]
    assert len(found) == 1, f"{words!r} names {found}"
    return found[0]


def test_each_hint_is_followed_or_listed():
    hints = hints_in_source()
    followed = {the_one_with(words, hints) for words in hints_in_tests()}
    listed = {the_one_with(words, hints) for words in CANNOT_FOLLOW}
    assert len(hints) > 100
    assert sorted(hints - followed - listed) == []
    assert followed & listed == set()


def test_no_hint_goes_round_the_macro():
    pattern = re.compile(r"\\nhint: |^\s*hint: [a-z]+ |\bHint\(", re.MULTILINE)
    files = REPOSITORY.glob("provider/*/src/**/*.rs")
    assert {file.name for file in files if pattern.search(file.read_text())} == {
        "hint.rs",
        "failure.rs",
    }
