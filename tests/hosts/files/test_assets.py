"""`asset` and `archive`, as the engine sends them."""

import functools
import hashlib
import http.server
import io
import shutil
import tarfile
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from lab import PluginError, Secret
from lab.hints import Hint
from lab.site import Site, mode, read_tree, write_tree

SIGNATURE = "4dabf18193072939515e22adb298388d"
TREE = {"bin/run": "#!/bin/sh\n", "é/text": "one\r\n", "empty": None, "link": Path("bin/run")}


def blob(signature, **fields):
    fields = {name: str(v) if isinstance(v, Path) else v for name, v in fields.items()}
    return {
        SIGNATURE: signature,
        "hash": hashlib.sha256(repr(fields).encode()).hexdigest(),
        **fields,
    }


asset = functools.partial(blob, "c44067f5952c0a294b673a41bacd8c17")
archive = functools.partial(blob, "0def7320c3a5731c473e5ecbe6d01bc7")


@pytest.fixture
def host(lab):
    """An archive is read on this machine, so the kind of host plays no part."""
    return Site(lab)


@pytest.fixture
def url(lab, source):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=source)
    server = lab.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lab.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


def unpack(host, given, **inputs):
    path = host.lab.folder("target") / "app"
    return path, host.plugin.create("SshDirectory", host.inputs(path=path, archive=given, **inputs))


def tar_with(path, *members):
    with tarfile.open(path, "w") as tar:
        for name, kind, target in members:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            entry.size = len(name) if kind == tarfile.REGTYPE else 0
            tar.addfile(entry, io.BytesIO(name.encode()))
    return archive(path=path)


def test_each_kind_of_asset(host, source, url):
    path, local = host.disk / "file", write_tree(source, {"a b": "#!run"}) / "a b"
    for given, content, expected in [
        (asset(text="text"), "text", 0o644),
        (asset(), "", 0o644),
        (Secret(asset(text="secret")), "secret", 0o600),
        (asset(path=local), "#!run", 0o755),
        (asset(uri=local.as_uri()), "#!run", 0o755),
        (asset(uri=f"{url}/a%20b"), "#!run", 0o644),
    ]:
        file = host.plugin.create("SshFile", host.inputs(path=path, asset=given))
        assert (path.read_text(), mode(path)) == (content, expected)
        assert hashlib.sha256(content.encode()).hexdigest() in str(file.outputs["digest"])
        host.plugin.delete(file)
    failing = Hint("check that `curl` is installed")
    inputs = host.inputs(path=path, asset=asset(uri=f"{url}/absent"))
    assert "404" in failing.is_raised_by(host.plugin.create, "SshFile", inputs)


def test_a_stored_asset_has_only_its_hash_and_is_no_change(host):
    path, given = host.disk / "file", asset(text="one")
    file = host.plugin.create("SshFile", host.inputs(path=path, asset=given))
    stored = replace(file, inputs=file.inputs | {"asset": given | {"text": ""}})
    assert list(host.plugin.diff(stored, file.inputs).diffs) == []
    assert host.plugin.read(stored).outputs == file.outputs
    assert list(host.plugin.diff(stored, file.inputs | {"asset": asset(text="two")}).diffs) == [
        "asset"
    ]
    host.change(stored, asset=asset(text="two"))
    assert path.read_text() == "two"


def test_each_kind_of_archive_is_the_folder_that_it_was_made_of(host, source, url):
    folder = write_tree(source / "tree", TREE | {"app.map": "", ".git/HEAD": ""})
    digest = host.folder(host.disk / "plain", folder, exclude=["*.map"]).outputs["digest"]
    for kind in ("tar", "gztar"):
        shutil.make_archive(source / "packed", kind, folder)
    with zipfile.ZipFile(source / "packed.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        for name in ("bin/run", "é/text", "empty", "app.map"):
            packed.write(folder / name, name)
        link = zipfile.ZipInfo("link")
        link.external_attr = 0o120777 << 16
        packed.writestr(link, "bin/run")
    paths = [folder, *source.glob("packed.*")]
    for given in [*(archive(path=each) for each in paths), archive(uri=f"{url}/packed.tar.gz")]:
        path, unpacked = unpack(host, given, exclude=["*.map"])
        assert (read_tree(path), mode(path / "bin/run")) == (TREE, 0o755), given
        assert unpacked.outputs["digest"] == digest


def test_archives_and_assets_nest(host, source):
    with zipfile.ZipFile(source / "windows.zip", "w") as packed:
        packed.writestr("css\\style", "style")
    linked = tar_with(source / "t.tar", ("a", tarfile.REGTYPE, ""), ("b", tarfile.LNKTYPE, "a"))
    members = {
        ".": archive(path=write_tree(source / "top", {"page": "page", "conf": "old"})),
        "conf": asset(text="new"),
        "deep/er": archive(assets={"file": asset(path=source / "top/page"), "tar": linked}),
        "static": archive(path=source / "windows.zip"),
    }
    assert read_tree(unpack(host, archive(assets=members))[0]) == {
        "page": "page",
        "conf": "new",
        "deep/er/file": "page",
        "deep/er/tar/a": "a",
        "deep/er/tar/b": "a",
        "static/css/style": "style",
    }


def test_bad_input_names_its_field(host, source):
    outside = Hint("make the archive with names that start at its top")
    with zipfile.ZipFile(source / "up.zip", "w") as packed:
        packed.writestr("a\\..\\..\\b", "")
    for given in [
        archive(assets={"a/../../b": asset(text="")}),
        archive(path=source / "up.zip"),
        tar_with(source / "up.tar", ("../b", tarfile.REGTYPE, "")),
        tar_with(source / "root.tar", ("/etc/b", tarfile.REGTYPE, "")),
    ]:
        assert outside.is_raised_by(unpack, host, given).startswith("`archive` has ")

    whole = Path(shutil.make_archive(source / "cut", "gztar", write_tree(source / "t", TREE)))
    whole.write_bytes(whole.read_bytes()[:-6])
    tar_with(source / "short.tar", ("n" * 90, tarfile.REGTYPE, ""))
    (source / "short.tar").write_bytes((source / "short.tar").read_bytes()[:550])
    through = [("a", tarfile.SYMTYPE, "/etc"), ("a/b", tarfile.REGTYPE, "")]
    for given, problem in [
        (tar_with(source / "link.tar", *through), "has a/b, which lies below a file or a symlink"),
        (tar_with(source / "pipe.tar", ("a", tarfile.FIFOTYPE, "")), "has a, which is a socket"),
        (archive(path=whole), "is not a whole tar"),
        (archive(path=source / "short.tar"), "is not a whole tar"),
        (archive(path=write_tree(source, {"page.zip": "<html>"}) / "page.zip"), "is not a whole"),
        (archive(path=write_tree(source, {"empty.tar": ""}) / "empty.tar"), "is not a whole"),
        (archive(path=source / "absent.zip"), "names .* does not exist"),
        (asset(text=""), "must be an archive, not an asset"),
    ]:
        with pytest.raises(PluginError, match=f"^`archive` {problem}"):
            unpack(host, given)
    with pytest.raises(PluginError, match="`source` and `archive` are both set"):
        unpack(host, archive(path=source), source=source)
    assert list(host.lab.root.glob("target*/app")) == []
