"""`SshRead`."""

import pytest
from lab import UNKNOWN, PluginError, Secret, in_background, wait_until
from lab.hints import Hint
from lab.journal import leftovers
from lab.rights import put

KIND, TOKEN = "SshRead", "K10-jöin-token\r\n"
TOO_LONG, NOT_TEXT = Hint("read only the part that you need"), Hint("as `base64 < file` does")


def read(site, **inputs):
    return site.plugin.create(KIND, site.inputs(**inputs))


def test_a_file_and_a_command_are_read_exactly_and_never_logged(any_site):
    site, path = any_site, any_site.disk / "it's a $(file)"
    path.write_bytes(TOKEN.encode())
    assert read(site, path=path).outputs["content"] == Secret(TOKEN)
    assert read(site, command=f"cat {site.disk}/it*", secret=False).outputs["content"] == TOKEN
    with pytest.raises(PluginError, match="`command` exited with status 3") as error:
        read(site, command=f"cat {site.disk}/it*; exit 3")
    assert "token" not in str(error.value) + site.plugin.engine.messages()
    assert "bytes" not in site.plugin.engine.messages()


def test_what_a_command_prints_never_rests_on_the_host(site):
    gate = site.disk / "gate"
    command = f"echo token; echo said >&2; until [ -e {gate} ]; do sleep 0.1; done"
    reading = in_background(lambda: read(site, command=command))
    site.plugin.engine.wait_for("said")
    assert [
        each for each in leftovers(site.machine) if each.is_file() and each.stat().st_size > 1
    ] == []
    gate.touch()
    assert reading.result().outputs["content"] == Secret("token\n")


def test_a_missing_file_is_waited_for(site):
    path = site.disk / "not/yet"
    missing = Hint("name the resource that writes the file")
    assert "`path` names" in missing.is_raised_by(read, site, path=path, timeoutSeconds=1)
    site.next_operation()
    reading = in_background(lambda: read(site, path=path, pollSeconds=0.1))
    wait_until(lambda: "does not exist" in site.plugin.engine.messages(), "the wait")
    put(site.disk / "draft/yet", 0o600, text="here").parent.rename(path.parent)
    assert reading.result().outputs["content"] == Secret("here")


@pytest.mark.parametrize("field", ["path", "command"])
@pytest.mark.kinds_take_turns
def test_a_refresh_reads_again_and_an_unchanged_up_does_not(site, field):
    path = put(site.disk / "fact", 0o644, text="one")
    fact = read(site, **{field: path if field == "path" else f"cat {path}"})
    assert site.plugin.read(fact).outputs == fact.outputs
    path.write_text("two")
    assert site.change(fact, timeoutSeconds=9).outputs["content"] == Secret("one")
    preview = site.plugin.update(fact, fact.inputs | {"triggers": [1]}, preview=True)
    assert preview.outputs["content"] == Secret(UNKNOWN)
    fact = site.plugin.read(fact)
    assert fact.outputs["content"] == Secret("two")

    path.unlink()
    fact = site.plugin.read(fact)
    assert "the next `up` reads it again" in site.plugin.engine.messages("WARNING")
    assert (fact.outputs["content"], list(site.plugin.diff(fact, fact.inputs).diffs)) == (
        Secret("two"),
        [field],
    )
    path.write_text("three")
    for again in (site.change(fact), site.plugin.read(fact)):
        assert again.outputs["content"] == Secret("three")
        assert not site.plugin.diff(again, again.inputs).diffs


def test_bad_input_names_its_field(site):
    path, limit = site.disk / "file", 1 << 20
    path.write_text("x" * limit)
    assert len(read(site, path=path).outputs["content"].value) == limit
    assert len(read(site, command=f"cat {path}").outputs["content"].value) == limit
    for field, endless in [
        ("path", site.disk / "huge"),
        ("command", "while :; do cat " + str(path) + "; done"),
    ]:
        with (site.disk / "huge").open("w") as huge:
            huge.truncate(1 << 40)
        assert f"`{field}` gives more than 1 MiB" in TOO_LONG.is_raised_by(
            read, site, **{field: endless}
        )
    wait_until(lambda: str(path) not in site.processes(), "the endless command to be stopped")

    for content in (b"\xff\xfe", b"a\0b"):
        path.write_bytes(content)
        assert NOT_TEXT.is_raised_by(read, site, path=path).startswith("`path`")
        assert NOT_TEXT.is_raised_by(read, site, command=f"cat {path}").startswith("`command`")
    for inputs, problem in [
        ({"path": path, "command": "id"}, "`path` and `command` are both set"),
        ({}, "`path` or `command` is required"),
        ({"path": site.disk}, "`path` names .* not a regular file"),
        ({"path": "/dev/zero"}, "not a regular file"),
        ({"command": " "}, "`command` is empty"),
    ]:
        with pytest.raises(PluginError, match=problem):
            read(site, **inputs)


def test_a_closed_file_or_folder_is_not_waited_for(site):
    closed = Hint("or let this user read the file")
    paths = [put(site.disk / "closed", 0o600), put(site.disk / "folder/deep/file", 0o644)]
    (site.disk / "folder").chmod(0o700)
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    for path in paths:
        closed.is_raised_by(read, site, **site.as_app(path=path))
        assert read(site, **site.as_app(path=path, sudo=True)).outputs["content"] == Secret("old")
