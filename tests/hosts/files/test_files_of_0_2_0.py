"""What an update does with the files that version 0.2.0 has copied."""

import base64
import json
import zlib

import pytest
from lab.checkout import CHECKOUT, GIT, checkout
from lab.plugin import Resource
from lab.rights import STRANGER, put, rights
from lab.site import mode, read_tree, write_tree
from lab.tools import REPOSITORY


def from_the_second_release(site, source):
    """The fixture has what 0.2.0 stored for `checkout`, which it copied to /run/app."""
    stored = json.loads((REPOSITORY / "tests/fixtures/checkout-0.2.0.json").read_text())
    path = write_tree(site.machine.sandbox.path("/run/app"), CHECKOUT | GIT)
    inputs = site.plugin.check(
        "SshDirectory", site.inputs(path="/run/app", source=checkout(source))
    )
    outputs = stored | {"hostKeys": site.command("true").outputs["hostKeys"]}
    old = Resource("SshDirectory", "id", inputs | {"__fingerprint": stored["__copied"]}, outputs)
    return old, inputs, path


@pytest.mark.kinds_take_turns
def test_a_checkout_that_the_second_release_opened_is_closed(site, source):
    old, inputs, path = from_the_second_release(site, source)
    assert site.next_operation().read(old) == old
    assert site.plugin.diff(old, inputs).diffs == ["source"]
    site.plugin.update(old, inputs, preview=True)
    assert site.plugin.engine.messages("INFO").splitlines()[:2] == [
        "will remove .git/, lib/.git",
        "will make private .env, keys, run",
    ]
    new = site.change(old)
    assert read_tree(path) == CHECKOUT | {"lib": None}
    assert [mode(path / name) for name in (".env", "keys", "run")] == [0o600, 0o700, 0o750]
    assert not site.plugin.diff(new, inputs).diffs


@pytest.mark.parametrize("refresh", [True, False])
@pytest.mark.kinds_take_turns
def test_a_file_that_the_second_release_overwrote(site, source, refresh):
    """What a refresh has found is repaired. Any other change is the host's own choice."""
    old, _, folder = from_the_second_release(site, source)
    old.outputs["__files"] = as_if_overwritten(old.outputs["__files"], "/run/app/page")
    path = put(folder / "page", 0o664, STRANGER, text=CHECKOUT["page"])
    site.change(site.plugin.read(old) if refresh else old)
    assert rights(path)[:3] == ((0, 0, 0o644) if refresh else (STRANGER, 0, 0o664))


def as_if_overwritten(record, path):
    """Clears the flag that says of a plain file that it is ours."""
    plain = zlib.decompress(base64.b64decode(record.removeprefix("v1:") + "=="), wbits=-15)
    edited = plain.replace(f"\x50{path}\0".encode(), f"\x40{path}\0".encode())
    assert edited != plain
    return "v1:" + base64.b64encode(zlib.compress(edited, wbits=-15)).decode().rstrip("=")
