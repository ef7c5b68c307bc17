"""The commands in the docs name make targets, subcommands and flags that exist."""

import functools
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from lab.pages import PAGES, blocks, files, name, spans
from lab.tools import REPOSITORY, SEARCH_PATH, plugin_binary, tool

# Inline code is checked too when it starts like this.
OURS = re.compile(r"(\w+=\S+ )*(make|pulumi|pulumi-resource-ssh) ")
ASSIGNMENT = re.compile(r"\w+=")
FLAG = re.compile(r"--?[a-zA-Z][\w-]*")
# Those whose words are only paths and names.
PLAIN = {"cd", "export", "unset", "tar", "git", "cargo"}


@functools.cache
def says(*command):
    with tempfile.TemporaryDirectory() as home:
        # Go's telemetry child outlives the command, and would write here during the removal.
        telemetry = Path(home, ".config/go/telemetry")
        telemetry.mkdir(parents=True)
        (telemetry / "mode").write_text("off")
        environment = {"PATH": SEARCH_PATH, "HOME": home, "PULUMI_HOME": home}
        environment |= {"PULUMI_SKIP_UPDATE_CHECK": "true", "PULUMI_EXPERIMENTAL": "true"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def commands(script):
    """The words of each simple command, without variables set for it, redirections and comments."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;")
        lexer.whitespace_split = True
        words = []
        for word in [*lexer, ";"]:
            if word in {"|", "&&", "||", ";"}:
                yield from [words] if words else []
                words = []
            elif words or not ASSIGNMENT.match(word):
                words.append(word)


def unknown_to_make(words):
    makefiles = "".join(file.read_text() for file in files("Makefile") + files("tools/*.mk"))
    targets = " ".join(re.findall(r"(?m)^\.PHONY:(.*)$", makefiles)).split()
    variables = re.findall(r"\$\((\w+)\)", makefiles)
    return [
        word for word in words if word not in targets and word.partition("=")[0] not in variables
    ]


def is_subcommand(parent, word, usage):
    if re.search(rf"(?m)^ +{re.escape(word)}\*? +\S", usage):
        return True
    aliases = re.findall(r"Aliases:\n(.*)", says(*parent, word, "--help"))
    return word in "".join(aliases).replace(",", " ").split()


def unknown_to(program, words):
    """Follows the subcommands that each level of `--help` lists, then looks for the flags."""
    path, rest = [], list(words)
    while rest and re.search(r"(?m)Commands:$", usage := says(*program, *path, "--help")):
        if rest[0].startswith("-"):
            break
        if not is_subcommand([*program, *path], rest[0], usage):
            return rest[:1]
        path.append(rest.pop(0))
    own, _, inner = " ".join(rest).partition("-- ")
    flags = [flag.group() for flag in map(FLAG.match, own.split()) if flag]
    known = FLAG.findall(says(*program, *path, "--help"))
    nested = unknown(inner.split()) if OURS.match(inner) else []
    return [flag for flag in flags if flag not in known] + nested


def unknown_to_go(words):
    topic = [word for word in words[:2] if word.isalpha()]
    usage = says(tool("go"), "help", *topic)
    flags = [flag.group() for flag in map(FLAG.match, words) if flag]
    return topic if "unknown help topic" in usage else [f for f in flags if f not in usage]


def unknown(command):
    """The words of a command that its program does not know."""
    program, *words = command
    match program.rpartition("/")[2]:
        case "make":
            return unknown_to_make(words)
        case "pulumi-resource-ssh":
            return unknown_to([plugin_binary()], words)
        case "pulumi" | "docker" as found:
            return unknown_to([tool(found)], words)
        case "pip" | "pytest" as module:
            return unknown_to([sys.executable, "-m", module], words)
        case "npm":
            return unknown_to([tool("npm"), words[0]], words[1:])
        case "go":
            return unknown_to_go(words)
    return [] if program in PLAIN or (REPOSITORY / program).is_file() else [program]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_commands_exist(page):
    text = page.read_text()
    scripts = [code for language, code in blocks(text) if language == "sh"]
    scripts += filter(OURS.match, spans(text))
    checked = {shlex.join(each): unknown(each) for script in scripts for each in commands(script)}
    assert {command: words for command, words in checked.items() if words} == {}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("make build deploy  # comment", ["deploy"]),
        ("A=b pulumi up --refresh --hurry", ["--hurry"]),
        ("cd x && pulumi plugin instal", ["instal"]),
        ("pulumi-resource-ssh probe --docker \\\n --dokcer host", ["--dokcer"]),
        ("pulumi-resource-ssh prod", ["prod"]),
        ("plumi up", ["plumi"]),
    ],
)
def test_a_slip_is_noticed(script, expected):
    assert [word for each in commands(script) for word in unknown(each)] == expected
