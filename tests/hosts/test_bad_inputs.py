"""Bad input names its field, and input past a limit is refused before anything is dialled."""

import os

import pytest
from lab import UNKNOWN, PluginError
from lab.hints import Hint
from lab.host_kinds import OTHER_KINDS
from lab.site import read_tree, write_tree

pytestmark = pytest.mark.not_on(*OTHER_KINDS, reason="the host's tools play no part")

EXCLUDE = Hint("leave out with `exclude` what the host does not need")
GOOD = {
    "SshCommand": {"create": "true"},
    "SshFile": {"path": "file", "content": ""},
    "SshDirectory": {"path": "folder", "source": "home"},
}
TOO_LARGE = Hint("copy it with an `SshFile`")
MODE = Hint("write it as three or four digits")
HOME = Hint("write that user's home out")
NAME = Hint("a variable's name has only letters")

# The resource, the bad inputs, the start of the message, its hint, and the inputs that follow it.
CASES = [
    ("SshCommand", {"create": " \n"}, "`create` is empty", None, {}),
    ("SshCommand", {"create": None}, "`create` is required", None, {}),
    ("SshCommand", {"update": "a\0b"}, "`update` contains a NUL", None, {"update": ""}),
    ("SshCommand", {"delete": "#" * 2**17}, "`delete` is too long", None, {}),
    ("SshCommand", {"reboot": "yes"}, '`reboot` must be one of "always"', None, {}),
    ("SshCommand", {"stdin": "x" * (2**24 + 1)}, "`stdin` is too large", TOO_LARGE, {}),
    ("SshCommand", {"environment": {"A": "x" * 2**21}}, "`environment` is too", TOO_LARGE, {}),
    ("SshCommand", {"environment": {"A": "x" * 2**17}}, "`environment.A` is too", None, {}),
    ("SshCommand", {"environment": {"A": 1}}, '`environment["A"]` must be a string', None, {}),
    ("SshCommand", {"environment": {"A;id": ""}}, '`environment` has the name "A;id"', NAME, {}),
    ("SshCommand", {"environment": {"A=hush": ""}}, '`environment` has the name "A="', NAME, {}),
    ("SshCommand", {"environment": {"1A": ""}}, "`environment`", NAME, {"environment": {"A1": ""}}),
    ("SshCommand", {"directory": "~app"}, "`directory` starts with `~`", HOME, {"directory": "/"}),
    (
        "SshCommand",
        {"sudoPassword": "a\nb"},
        "`sudoPassword` has more than one line",
        Hint("give the password alone"),
        {"sudoPassword": "a\r\n"},
    ),
    ("SshFile", {"path": ""}, "`path` is empty", None, {}),
    ("SshFile", {"path": "a\0"}, "`path` contains a NUL", None, {}),
    ("SshFile", {"path": "a/"}, "`path` names a folder", None, {}),
    ("SshFile", {"path": "~"}, "`path` names a folder", None, {}),
    ("SshFile", {"path": "~app/a"}, "`path` starts with `~`", HOME, {}),
    ("SshFile", {"path": "$HOME/a"}, "`path` starts", Hint("start it with `~/`"), {"path": "~/a"}),
    ("SshFile", {"path": "a/../b"}, "`path` has `..`", Hint("write the path without `..`"), {}),
    ("SshFile", {"mode": "rw-r--r--"}, "`mode` is not an octal", MODE, {"mode": "0644"}),
    ("SshFile", {"mode": 420}, "`mode` must be a string", None, {}),
    ("SshFile", {"content": None}, "`content` or `source` is required", None, {}),
    ("SshFile", {"source": "a"}, "`content` and `source` are both set", None, {}),
    (
        "SshFile",
        {"owner": "app:app"},
        "`owner` is neither",
        Hint("give the user in `owner` and the group in `group`"),
        {"owner": "app", "group": "app"},
    ),
    ("SshDirectory", {"mode": "0999"}, "`mode` is not an octal", MODE, {"mode": "600"}),
    ("SshDirectory", {"source": ""}, "`source` is empty", None, {}),
    ("SshDirectory", {"group": "--reference=x"}, "`group` is neither", None, {}),
    ("SshDirectory", {"exclude": ["a", "[z-a]"]}, "`exclude[1]` is not a gitignore", None, {}),
]


def test_the_first_preview_names_the_field_and_its_hint_works(site):
    for kind, bad, start, hint, _ in CASES:
        connection = (
            {"connection": site.connection(host=UNKNOWN)} if "required" not in start else {}
        )
        with pytest.raises(PluginError) as error:
            site.plugin.check(kind, site.inputs(**GOOD[kind] | connection | bad))
        assert str(error.value).startswith(start) and len(str(error.value)) < 400
        if hint:
            hint.is_in(str(error.value))
    assert site.machine.sshd.connections() == 0
    for kind, _, _, _, mended in CASES:
        site.plugin.create(kind, site.inputs(**GOOD[kind] | mended))


def test_a_source_of_the_other_kind(site, source):
    file = write_tree(source, {"file": "text"}) / "file"
    inputs = site.inputs(path=site.disk / "a", source=source)
    Hint("copy a folder with `SshDirectory`").is_raised_by(site.plugin.create, "SshFile", inputs)
    site.plugin.create("SshDirectory", inputs)
    inputs = site.inputs(path=site.disk / "b", source=file)
    Hint("copy one file with `SshFile`").is_raised_by(site.plugin.create, "SshDirectory", inputs)
    site.plugin.create("SshFile", inputs)
    assert read_tree(site.disk) == {"a/file": "text", "b": "text"}


@pytest.mark.parametrize("field", ["owner", "group"])
def test_a_name_that_the_host_does_not_know(either_site, field):
    site, hint = either_site, Hint("give a number, or add that name on the host first")
    message = hint.is_raised_by(site.file, site.disk / "new/file", **{field: "www"})
    assert message.startswith(f'`{field}` is "www"') and read_tree(site.disk) == {}
    numbered = site.file(site.disk / "numbered", **{field: "4711"})
    assert site.plugin.read(numbered) == numbered
    site.machine.accounts.add("www")
    site.file(site.disk / "new/file", **{field: "www"})


def test_what_cannot_be_copied_can_be_excluded(site, source):
    deepest = "/".join("d" * 100)
    write_tree(source, {deepest: "at the limit"})
    exclude = []
    for said, pattern, make in [
        ("pipe, which is a socket, a pipe", "pipe", lambda: os.mkfifo(source / "pipe")),
        ("not UTF-8", "caf*", (source / os.fsdecode(b"caf\xe9")).touch),
        ("more than 100 deep", "/e", lambda: write_tree(source, {f"e/{deepest}": ""})),
    ]:
        make()
        message = EXCLUDE.is_raised_by(site.folder, site.disk, source, exclude=exclude)
        assert message.startswith("`source` ") and said in message
        exclude.append(pattern)
    site.folder(site.disk, source, exclude=exclude)
    assert read_tree(site.disk) == {deepest: "at the limit"}


def test_too_many_files_are_refused_before_any_is_read(site, source):
    # Reading these would take days. Hard links are far quicker to make than files.
    for folder in range(5):
        first = write_tree(source, {f"{folder}/0": ""}) / f"{folder}/0"
        os.truncate(first, 1 << 30)
        for number in range(1, 40_000):
            os.link(first, f"{source}/{folder}/{number}")
    message = EXCLUDE.is_raised_by(site.folder, site.disk, source)
    assert "`source` has more than 200000 files and folders" in message
