"""Who may read what we copy. What was private stays so, and what was there keeps its rights."""

import os
import random
import subprocess

import pytest
from lab import PluginError, Secret
from lab.checkout import CHECKOUT, checkout
from lab.hints import Hint
from lab.rights import ACL, DEFAULT_ACL, STRANGER, WEB, acl, put, readable, rights
from lab.site import Site, mode, read_tree, write_tree
from lab.tools import tool

ANOTHERS = Hint("take the file over by setting `owner`")


def scp(site, source, path, user="root"):
    if not (there := site.machine.folder / "bin/scp").exists():
        subprocess.run([tool("cp"), tool("scp"), there], check=True)
    options = ["-O", "-S", tool("ssh"), "-F", site.machine.ssh_config()]
    target = f"{user}@{site.machine.address}:{path}"
    subprocess.run([tool("scp"), *options, source, target], check=True, capture_output=True)


def test_a_checkout_arrives_as_private_as_it_is_and_without_git(either_site, source):
    site, path = either_site, either_site.disk / "app"
    folder = site.folder(path, checkout(source))
    assert read_tree(path) == CHECKOUT | {"lib": None}
    modes = [mode(path / name) for name in (".env", "keys", "run", "page", ".")]
    assert modes == [0o600, 0o700, 0o750, 0o644, 0o755]
    write_tree(source, {".git/index": "after git status"})
    assert site.plugin.read(folder) == folder and not site.plugin.diff(folder, folder.inputs).diffs

    for name in (".env", "keys"):
        (path / name).chmod(0o755)
    drifted = site.plugin.read(folder)
    site.plugin.engine.wait_for(f"changed on the host: {path}/.env, {path}/keys")
    assert site.change(drifted) == folder and readable(path, STRANGER, STRANGER) == {"page"}

    opened = site.change(folder, mode="0644")
    assert readable(path, STRANGER, STRANGER) == set(CHECKOUT)
    assert opened.outputs["digest"] == folder.outputs["digest"]
    with_git = site.change(opened, mode=None, exclude=["!.git"])
    assert read_tree(path) == read_tree(source) and mode(path / "keys") == 0o700

    (source / "keys").chmod(0o755)
    assert site.plugin.diff(with_git, with_git.inputs).diffs == ["source"]
    assert site.change(with_git).outputs["digest"] == with_git.outputs["digest"]
    assert mode(path / "keys") == 0o755


@pytest.mark.parametrize("user", ["root", "app"])
@pytest.mark.parametrize("kind", ["gnu-sh", "busybox-dropbear"])
def test_an_overwritten_file_has_the_rights_that_scp_leaves(lab, source, kind, user):
    site = Site(lab, kind)
    app, busybox = site.machine.accounts.id("app"), kind.startswith("busybox")
    if busybox:
        site.machine.add_packages("getfacl", "setfacl", "getfattr", "setfattr")
    cases = {
        "private": (0o600, app, app),
        "for the service": (0o660, 0, app),
        "for the web server": (0o640, app, WEB),
        "program": (0o755, app, app),
        "with an ACL": (0o600, app, app),
    }
    ours, theirs = site.disk / "ours", site.disk / "theirs"
    for top in (ours, theirs):
        for name, case in cases.items():
            put(top / name, *case)
        os.setxattr(top / "with an ACL", ACL, acl(user=STRANGER, bits=4))
        os.setxattr(top / "with an ACL", "user.note", b"kept")
        os.chown(top, app, app)
    write_tree(source, dict.fromkeys(cases, "new"))
    for name in cases:
        scp(site, source / name, theirs, user)

    folder = site.folder(ours, source, connection=site.connection(user=user))
    assert read_tree(ours) == read_tree(theirs) == read_tree(source)
    for _ in range(2):
        assert [rights(ours / each) for each in cases] == [rights(theirs / each) for each in cases]
        assert site.plugin.read(folder) == folder
        write_tree(source, dict.fromkeys(cases, "newer"))
        folder = site.change(folder)


def test_a_host_with_no_acl_tools_gives_no_reader_more_or_less(lab, source):
    site = Site(lab, "busybox-dropbear")
    with_acl, without = put(site.disk / "a", 0o600, 0, WEB), put(site.disk / "b", 0o640, 0, WEB)
    os.setxattr(with_acl, ACL, acl(user=STRANGER, bits=4))
    os.setxattr(site.disk, DEFAULT_ACL, acl(user=STRANGER, bits=4))
    before = [rights(with_acl), rights(without)]
    for path in (with_acl, without):
        site.file(path, Secret("new"))
    assert [rights(with_acl), rights(without)] == before
    assert read_tree(site.disk) == {"a": "new", "b": "new"}


def test_what_the_inputs_change_in_a_file_that_was_there(either_site, source):
    site, app = either_site, either_site.machine.accounts.id("app")
    script, private = write_tree(source, {"run": "#!"}) / "run", put(source / "key", 0o600)
    for number, (before, inputs, after) in enumerate(
        [
            (0o640, {"content": Secret("new")}, (app, WEB, 0o640)),
            (0o664, {"content": Secret("new")}, (app, WEB, 0o660)),
            (0o644, {"source": private}, (app, WEB, 0o640)),
            (0o640, {"source": script}, (app, WEB, 0o750)),
            (0o600, {"content": "new", "mode": "0644"}, (app, WEB, 0o644)),
            (0o640, {"content": "new", "owner": "root"}, (0, WEB, 0o640)),
            (0o640, {"content": "old", "group": "root"}, (app, 0, 0o640)),
            (0o4755, {"content": "new"}, (app, WEB, 0o4755)),
            (0o4755, {"content": "new", "owner": "root"}, (0, WEB, 0o755)),
        ]
    ):
        path = put(site.disk / str(number), before, app, WEB)
        file = site.plugin.create("SshFile", site.inputs(path=path, **inputs))
        assert rights(path)[:3] == after, inputs
        assert site.plugin.read(file) == file


def test_a_file_returns_to_its_rights_when_the_inputs_stop_setting_others(either_site):
    site, path = either_site, put(either_site.disk / "conf", 0o640, 0, STRANGER)
    file = site.file(path, Secret("1"), owner="app", group=str(WEB), mode="0660")
    file = site.change(file, content=Secret("2"))
    file = site.change(file, content=Secret("3"), owner=None, group=None, mode=None)
    assert rights(path)[:3] == (0, STRANGER, 0o640) and site.plugin.read(file) == file


@pytest.mark.parametrize("ignoring", [[], ["source"]], ids=["no refresh", "ignored"])
def test_a_file_of_ours_that_was_closed_around_an_edit_stays_closed(site, source, ignoring):
    folder = site.folder(site.disk, write_tree(source, {"env": "seed", "page": "1"}))
    path = put(site.disk / "env", 0o600, text="password=x")
    write_tree(source, {"page": "2"})
    folder = site.plugin.read(folder) if ignoring else folder
    inputs = site.plugin.check("SshDirectory", folder.inputs)
    folder = site.plugin.update(folder, inputs, ignoreChanges=ignoring)
    assert (mode(path), path.read_text()) == (0o600, "password=x")
    folder = site.plugin.read(folder)
    assert not site.plugin.diff(folder, inputs, ignoreChanges=["source"]).diffs


def test_a_file_that_has_to_be_written_in_place(either_site):
    site, app = either_site, either_site.machine.accounts.id("app")
    site.machine.sandbox.run("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", site.disk)
    path = put(site.machine.sandbox.path(str(site.disk)) / "conf", 0o440, app, WEB)
    file = site.file(**site.as_app(path=site.disk / "conf", content="new"))
    with pytest.raises(PluginError, match="none was changed"):
        site.change(file, content="x" * 700_000)
    assert rights(path)[:3] == (app, WEB, 0o440) and read_tree(path.parent) == {"conf": "new"}


def test_a_repair_gives_back_the_rights_that_a_file_had_and_opens_nothing(either_site):
    site, app = either_site, either_site.machine.accounts.id("app")
    path = put(site.disk / "conf", 0o640, app, WEB)
    file = site.file(path)
    for upset in (lambda: put(path, 0o666, text="text"), path.unlink):
        upset()
        file = site.change(site.plugin.read(file))
        assert (rights(path)[:3], path.read_text()) == ((app, WEB, 0o640), "text")
    path.chmod(0o600)
    file = site.change(site.plugin.read(file), content="more")
    assert rights(path)[:3] == (app, WEB, 0o600) and site.plugin.read(file) == file


def test_a_file_that_this_user_may_not_change_is_left_as_it_is(either_site, source):
    site, app = either_site, either_site.machine.accounts.id("app")
    write_tree(source, {"roots": "new", "other": "new"})
    path = put(site.disk / "roots", 0o640, 0, WEB)
    inputs = site.as_app(path=site.disk, source=source)
    assert str(path) in ANOTHERS.is_raised_by(site.plugin.create, "SshDirectory", inputs)
    path.chmod(0o666)
    ANOTHERS.is_raised_by(site.file, **site.as_app(path=path, content=Secret("new")))
    assert read_tree(site.disk) == {"roots": "old"}

    path.chmod(0o640)
    site.plugin.create("SshDirectory", inputs | {"owner": "app"})
    assert rights(path)[:3] == (app, app, 0o600) and read_tree(site.disk) == read_tree(source)


def test_neither_a_link_nor_a_planted_file_decides_who_reads_a_secret(site):
    (site.disk / "link").symlink_to(put(site.disk / "target", 0o600))
    site.file(site.disk / "link")
    assert mode(site.disk / "link") == 0o600
    (site.disk / "for the web").symlink_to(put(site.disk / "its target", 0o640, 0, WEB))
    site.file(site.disk / "for the web", Secret("token"))
    assert rights(site.disk / "for the web")[:3] == (0, WEB, 0o640)
    site.disk.chmod(0o1777)
    site.file(put(site.disk / "planted", 0o666, STRANGER, STRANGER), Secret("token"))
    assert readable(site.disk, STRANGER, STRANGER) == set()


@pytest.mark.parametrize("user", ["root", "app"])
@pytest.mark.not_on("uutils-sudo-rs", reason="the mkdir of 0.0.30 undoes what a folder passes down")
def test_a_new_file_gets_what_its_folder_passes_down(either_site, source, user):
    site, app = either_site, either_site.machine.accounts.id("app")
    site.machine.accounts.join_docker_group("app")
    os.chown(site.disk, app, 60999)
    site.disk.chmod(0o2775)
    os.setxattr(site.disk, DEFAULT_ACL, acl(owner=7, user=STRANGER, bits=7, group=5))
    made = site.machine.ssh(f"cd {site.disk}; mkdir -p sh/d/e; : >sh/d/f; : >sh/d/e/f", user)
    assert made.returncode == 0

    put(write_tree(source, {"d/f": "1"}) / "d/key", 0o600)
    folder = site.folder(site.disk / "ours", source, connection=site.connection(user=user))
    write_tree(source, {"d/e/f": "later"})
    folder = site.change(folder)
    for name in ("", "d", "d/f", "d/e", "d/e/f"):
        assert rights(site.disk / "ours" / name) == rights(site.disk / "sh" / name), name
    assert readable(site.disk / "ours", STRANGER, STRANGER) == {"d/f", "d/e/f"}
    assert site.plugin.read(folder) == folder and read_tree(site.disk / "ours") == read_tree(source)


def test_a_host_without_stat(site, source):
    (site.machine.folder / "bin/stat").unlink(missing_ok=True)
    path = put(site.disk / "odd\nname", 0o640, STRANGER, WEB)
    folder = site.folder(site.disk, write_tree(source, {path.name: "new"}))
    assert rights(path)[:3] == (STRANGER, WEB, 0o640) and site.plugin.read(folder) == folder


def test_what_was_private_here_or_there_never_becomes_readable(lab, either_site):
    site, rng = either_site, random.Random(23)
    names = [f"{folder}{n}" for folder in ("", "a/", "a/b/", "c/") for n in range(6)]

    def scramble(top, some):
        for name in some:
            file_mode = rng.choice([0o600, 0o640, 0o644, 0o700, 0o755, 0o400, 0o660, 0o666])
            put(top / name, file_mode, rng.choice([0, WEB]), WEB, rng.choice(["1", "2"]))
        for folder in filter(os.path.isdir, (top / each for each in ("a", "a/b", "c"))):
            folder.chmod(rng.choice([0o700, 0o750, 0o755, 0o755]))

    for round_ in range(8):
        source, path = lab.folder("source"), lab.folder("host")
        scramble(source, names)
        scramble(path, existing := rng.sample(names, 8))
        if round_ % 2:
            os.setxattr(path, DEFAULT_ACL, acl(owner=7, user=WEB, bits=7, group=7, others=7))
        private_there = set(existing) - readable(path, STRANGER, STRANGER)
        inputs = rng.choice([{}, {"owner": "app"}, {"group": "docker"}, {"sudo": True}])
        folder = site.folder(path, source, **inputs)
        for _ in range(3):
            allowed = readable(source, STRANGER, STRANGER) - private_there
            assert readable(path, STRANGER, STRANGER) <= allowed, round_
            assert read_tree(path) == read_tree(source) and site.plugin.read(folder) == folder
            scramble(source, rng.sample(names, 6))
            folder = site.change(folder)

        target = rng.choice(existing)
        site.file(path / target, Secret("secret"), **inputs)
        assert target not in readable(path, STRANGER, STRANGER)
