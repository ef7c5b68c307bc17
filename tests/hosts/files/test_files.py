"""What is sent, what is kept, and what is deleted."""

import os
import shutil
from pathlib import Path

import pytest
from lab import UNKNOWN, Secret
from lab.hints import Hint
from lab.site import changed, mode, read_tree, write_tree

IN_THE_WAY = Hint("choose another `path`, or move what is in the way")


def inodes(top):
    return {str(each.relative_to(top)): each.lstat().st_ino for each in top.rglob("*")}


def test_only_what_changed_is_sent_and_a_preview_names_it(either_site, source):
    site, path = either_site, either_site.disk / "app"
    old = site.folder(
        path, write_tree(source, {"same": "1", "a/edited": "1", "b/c/gone": "1", "b/e": None})
    )
    before = inodes(path)
    assert not site.next_operation().diff(old, old.inputs).diffs

    shutil.rmtree(source / "b")
    write_tree(source, {"a/edited": "2", "new/file": "1"})
    connections = site.machine.sshd.connections()
    assert site.plugin.diff(old, old.inputs).diffs == ["source"]
    foreseen = site.plugin.update(old, old.inputs, preview=True).outputs
    assert site.plugin.engine.messages("INFO").splitlines() == [
        "will remove b/c/gone, b/e",
        "will add new/file",
        "will change a/edited",
    ]
    assert (inodes(path), site.machine.sshd.connections()) == (before, connections)

    new = site.change(old)
    site.plugin.engine.wait_for("sent 2 files")
    assert read_tree(path) == read_tree(source) and inodes(path)["same"] == before["same"]
    assert old.outputs["digest"] != new.outputs["digest"] == foreseen["digest"]
    assert foreseen["path"] == new.outputs["path"] == str(path)


def test_a_new_mode_or_owner_sends_nothing(either_site, source):
    site, path = either_site, either_site.disk / "app"
    old = site.folder(path, write_tree(source, {"d/plain": "1", "run": "#!", "link": Path("run")}))
    before, app = inodes(path), site.machine.accounts.id("app")
    new = site.change(old, mode="640", owner="app", group=str(app))
    assert [mode(path / name) for name in ("d/plain", "run", "d")] == [0o640, 0o750, 0o755]
    assert {(each.lstat().st_uid, each.lstat().st_gid) for each in path.rglob("*")} == {(app, app)}
    assert inodes(path) == before and new.outputs["digest"] == old.outputs["digest"]
    assert site.plugin.read(new) == new
    site.change(new, mode=None, owner=None)
    assert (mode(path / "run"), (path / "run").owner()) == (0o755, "root")


def test_the_modes_of_a_file(either_site, source):
    site, path = either_site, either_site.disk / "file"
    file = site.file(path)
    assert mode(path) == 0o644 and not isinstance(file.outputs["digest"], Secret)
    file = site.change(file, content=Secret("text"))
    assert mode(path) == 0o600 and isinstance(file.outputs["digest"], Secret)
    file = site.change(file, content=None, source=write_tree(source, {"run": "#!"}) / "run")
    assert mode(path) == 0o755
    (source / "run").chmod(0o644)
    file = site.change(file)
    assert mode(path) == 0o644
    file = site.change(file, content="new", source=None, mode="4750", owner="app")
    assert mode(path) == 0o4750 and site.plugin.read(file) == file


def test_a_user_repairs_a_file_that_root_took(site):
    path = site.machine.accounts.home("app") / "file"
    file = site.plugin.create("SshFile", site.as_app(path="~/file", content="text"))
    os.chown(path, 0, 0)
    site.change(site.plugin.read(file))
    assert path.stat().st_uid == site.machine.accounts.id("app")


def test_we_delete_only_what_we_made(either_site, source):
    site = either_site
    theirs = {"older": "theirs", "equal": "same", "folder": None, "unrelated": "theirs"}
    ours = {"older": "ours", "equal": "same", "folder/new": "ours", "made/file": "ours"}
    before = inodes(write_tree(site.disk, theirs))
    folder = site.folder(site.disk, write_tree(source, ours))
    assert inodes(site.disk)["equal"] == before["equal"]
    file = site.file(site.disk / "unrelated", "overwritten")
    write_tree(site.disk, {"made/later": "theirs"})
    (source / "equal").unlink()
    folder = site.change(folder)
    site.next_operation()
    for each in (folder, file):
        site.plugin.delete(each)
    expected = {"older": "ours", "unrelated": "overwritten", "made/later": "theirs"}
    assert read_tree(site.disk) == theirs | expected


def test_any_kind_of_entry_can_become_any_other(either_site, source):
    site, path = either_site, either_site.disk / "app"
    kinds = [{"x": "file"}, {"x/y/z": "in a folder"}, {"x": Path("..")}]
    folder = site.folder(path, source)
    for tree in (kinds[index] for index in (0, 1, 2, 0, 2, 1, 0)):
        shutil.rmtree(source)
        write_tree(source, tree)
        folder = site.change(folder)
        assert read_tree(site.disk) == {f"app/{name}": entry for name, entry in tree.items()}
    site.plugin.delete(folder)
    assert read_tree(site.disk) == {}


@pytest.mark.parametrize("new", ["elsewhere/app", "opt/app/inside", "opt", "alias/app/"])
@pytest.mark.kinds_take_turns
def test_a_new_path_moves_the_files(site, source, new):
    tree = {"a": "1", "b/c": "2"}
    old = site.folder(site.disk / "opt/app", write_tree(source, tree))
    (site.disk / "alias").symlink_to("opt")
    moved = site.change(old, path=f"{site.disk}/{new}")
    real = (site.disk / new).resolve().relative_to(site.disk)
    expected = {f"{real}/{name}": entry for name, entry in tree.items()}
    assert read_tree(site.disk) == expected | {"alias": Path("opt")}
    assert site.plugin.read(moved) == moved
    site.next_operation().delete(moved)
    assert read_tree(site.disk) == {"alias": Path("opt")}


@pytest.mark.parametrize("deleted_later", [False, True])
@pytest.mark.kinds_take_turns
def test_a_renamed_resource_keeps_its_files_and_deletes_them_in_the_end(
    site, source, deleted_later
):
    home = read_tree(site.machine.accounts.home())
    old = site.folder(site.disk / "opt/app", write_tree(source, {"kept": "1", "dropped": "1"}))
    (source / "dropped").unlink()
    new = site.next_operation().create("SshDirectory", old.inputs, name="renamed")
    if deleted_later:
        site.next_operation().diff(new, new.inputs)
    site.plugin.delete(old)
    assert read_tree(site.disk) == {"opt/app/kept": "1"}
    site.next_operation().delete(new)
    assert read_tree(site.disk) == {} and read_tree(site.machine.accounts.home()) == home


def test_a_file_moves_from_one_resource_to_another(site, source):
    folder = site.folder(site.disk, write_tree(source, {"moved": "1"}))
    (source / "moved").unlink()
    site.next_operation()
    file = site.file(site.disk / "moved", "2")
    folder = site.change(folder)
    assert read_tree(site.disk) == {"moved": "2"}
    site.next_operation().delete(site.change(file, content="3"))
    assert read_tree(site.disk) == {}


def test_a_refresh_sees_a_missing_folder_and_one_that_was_put_right(site, source):
    path = site.disk / "app"
    folder = site.folder(path, write_tree(source, {"a/b": "1"}))
    path.rename(site.disk / "aside")
    drifted = site.plugin.read(folder)
    assert site.plugin.diff(drifted, folder.inputs).diffs == ["source"]
    site.plugin.engine.wait_for(f"changed on the host: {path}, {path}/a, {path}/a/b")
    (site.disk / "aside").rename(path)
    assert site.plugin.read(drifted) == folder
    shutil.rmtree(path)
    site.change(drifted)
    assert read_tree(site.disk) == {"app/a/b": "1"}


def test_a_pipe_in_a_files_place_blocks_nothing(either_site):
    site, path = either_site, either_site.disk / "file"
    file = site.file(path)
    path.unlink()
    os.mkfifo(path)
    site.change(site.plugin.read(file))
    assert path.read_text() == "text"


@pytest.mark.kinds_take_turns
def test_the_digest_is_the_same_on_every_checkout(lab, site):
    def digest(tree, then=lambda _: None, **inputs):
        top = write_tree(lab.folder("checkout"), tree)
        then(top)
        inputs = site.inputs(path=UNKNOWN, source=top, connection=UNKNOWN, **inputs)
        return site.plugin.create("SshDirectory", inputs, preview=True).outputs["digest"]

    def another_umask_and_time(top):
        (top / "a").chmod(0o664)
        (top / "b/c").chmod(0o700)
        os.utime(top / "a", (0, 0))

    tree = {"a": "1", "b/c": "#!", "d": Path("a")}
    assert digest(tree) == digest(dict(reversed(tree.items())), another_umask_and_time)
    assert digest(tree) == digest(tree | {"x.log": ""}, exclude=["*.log"], mode="0600")
    # Programs restart containers by it, so no release may change it.
    assert digest(tree) == "29002426b8c47d1d6c71c9b4dc210c419ef70f36916b088743381e36aff33281"
    others = [tree | change for change in ({"a": "2"}, {"d": "a"}, {"d": Path("b")}, {"e": None})]
    digests = [*map(digest, [tree, *others]), digest(tree, lambda top: (top / "a").chmod(0o755))]
    assert len(set(digests)) == len(digests)


@pytest.mark.kinds_take_turns
def test_exclude_reads_as_gitignore_does(site, source):
    kept = ["keep.log", "deep/top", "deep/build", "#notes", "src/a.c"]
    left = ["a.log", "deep/b.log", "top", "build/out", "build/keep.log", "src/x/y.tmp"]
    write_tree(source, dict.fromkeys(kept + left, ""))
    os.mkfifo(source / "build/pipe")
    whole_file = "\ufeff*.log\r!keep.log\r\n\r\n#notes\r\n"
    site.folder(site.disk, source, exclude=[whole_file, "/top ", "build/", "src/**/*.tmp"])
    assert read_tree(site.disk) == dict.fromkeys(kept, "") | {"src/x": None}


@pytest.mark.parametrize("kind", ["SshFile", "SshDirectory"])
@pytest.mark.kinds_take_turns
def test_a_source_that_does_not_exist_yet(site, kind):
    project = site.plugin.home.parent
    inputs = site.inputs(path=site.disk / "out", source="./build/out")
    assert site.plugin.create(kind, inputs, preview=True).outputs == {"path": inputs["path"]}
    site.plugin.engine.wait_for("the update fails unless it does by then", "INFO")
    hint = Hint("a relative `source` starts at the project")
    message = hint.is_raised_by(site.plugin.create, kind, inputs)
    assert f"`source` names {project}/build/out, which does not exist" in message
    assert site.machine.sshd.connections() == 0

    write_tree(project, {"build/out" if kind == "SshFile" else "build/out/file": "built"})
    made = site.plugin.create(kind, inputs)
    assert read_tree(site.disk) == read_tree(project / "build")
    shutil.rmtree(project / "build")
    assert site.plugin.read(made) == made and site.plugin.diff(made, inputs).diffs == ["source"]
    hint.is_raised_by(site.change, made)
    site.plugin.delete(made)
    assert read_tree(site.disk) == {}


@pytest.mark.kinds_take_turns
def test_unknown_content_leaves_the_digest_unknown(site):
    old = site.file(site.disk / "file")
    preview = site.plugin.update(old, changed(old, content=UNKNOWN), preview=True)
    assert preview.outputs == {"path": old.outputs["path"]}


def test_what_is_in_the_way_is_named_and_left_alone(site, source):
    theirs = dict.fromkeys(["file", "app/name/inside", "www/other"], "theirs")
    before = read_tree(write_tree(site.disk, theirs))
    write_tree(source, {"name": "ours", "other/file": "ours"})
    for path, said in {
        "file": "which is not a folder on the host",
        "file/below/it": "which is not a folder on the host",
        "www": "www/other in it, which is not a folder on the host",
        "app": "app/name in it, which is a folder on the host",
    }.items():
        hint = Hint("or move that file") if path == "file/below/it" else IN_THE_WAY
        message = hint.is_raised_by(site.folder, site.disk / path, source)
        assert message.startswith("`path` ") and said in message
    Hint("give the file's whole path").is_raised_by(site.file, site.disk / "app")
    assert read_tree(site.disk) == before
    site.file(site.disk / "app/file")
    (site.disk / "app/name").rename(site.disk / "aside")
    site.folder(site.disk / "app", source)


def test_a_host_without_a_sum_tool(site):
    file, tools = site.file(site.disk / "file"), site.machine.folder / "bin"
    (tools / "sha256sum").unlink()
    Hint("install `sha256sum` there").is_raised_by(site.next_operation().read, file)
    # The BSDs' tool, which puts one space between a sum and a name.
    site.machine.install("sha256", 'shift; /usr/bin/sha256sum "$@" | sed "s/  / /"')
    assert site.plugin.read(file) == file


def test_a_folders_owner_does_not_depend_on_who_came_first(site, source):
    site.file(site.disk / "app/sub/.env")
    site.next_operation()
    site.folder(site.disk / "app", write_tree(source, {"sub/a": "1"}), owner="app")
    owners = {(site.disk / name).stat().st_uid for name in ("app", "app/sub")}
    assert owners == {site.machine.accounts.id("app")}


@pytest.mark.not_on("uutils-sudo-rs", reason="the mkdir of 0.0.30 undoes what a folder passes down")
def test_groups_without_an_input(either_site):
    site, shared = either_site, either_site.disk / "shared"
    shared.mkdir()
    os.chown(shared, 0, 4711)
    shared.chmod(0o2775)
    site.file(shared / "file")
    site.change(site.file(site.disk / "file", group="docker"), group=None)
    assert [(each / "file").stat().st_gid for each in (shared, site.disk)] == [4711, 0]


def test_a_name_that_changes_only_in_case_is_sent_again(site, source):
    """The host here tells the two apart, so a link stands in for one that does not."""
    folder = site.folder(site.disk, write_tree(source, {"Logo": "same"}))
    os.link(site.disk / "Logo", site.disk / "logo")
    (source / "Logo").rename(source / "logo")
    before = inodes(site.disk)
    site.change(folder)
    assert read_tree(site.disk) == {"logo": "same"} and inodes(site.disk)["logo"] != before["logo"]


def test_a_relative_path_follows_a_new_user(site):
    old, homes = site.file("~/conf"), site.machine.accounts.home
    new = site.change(old, connection=site.connection(user="app"))
    site.plugin.engine.wait_for(f"{homes()}/conf stays there", "WARNING")
    assert (homes("app") / "conf").exists()
    site.next_operation().delete(new)
    assert (homes() / "conf").exists() and not (homes("app") / "conf").exists()


def test_a_file_does_not_take_the_place_of_its_own_folder(site):
    file = site.file(site.disk / "app/env")
    Hint("give the file's whole path").is_raised_by(site.change, file, path=site.disk / "app")
    assert read_tree(site.disk) == {"app/env": "text"}
