"""Files that cannot be replaced, folders that pass rights down, and each cause of a failure."""

import os
import time
from pathlib import Path

import pytest
from lab import wait_until
from lab.hints import Hint
from lab.journal import leftovers
from lab.rights import DEFAULT_ACL, STRANGER, acl, put
from lab.site import mode, read_tree, write_tree


def bind(site, real, path, *options):
    path.parent.mkdir(exist_ok=True)
    path.touch()
    site.machine.sandbox.run("mount", "--bind", *options, real, path)


@pytest.mark.parametrize("root", ["rw", "ro"])
def test_a_file_that_is_a_mount_point(either_site, source, root):
    """As /etc/hosts is in a container, whose other files may be read-only."""
    site, etc = either_site, either_site.disk / "e t c"
    real = put(site.lab.folder("real") / "hosts", 0o644)
    write_tree(etc, {"hosts": ""})
    site.machine.sandbox.run("mount", "--bind", "-o", root, etc, etc)
    bind(site, real, etc / "hosts")
    file = site.file(etc / "hosts", "one", mode="0640")
    assert (real.read_text(), mode(real)) == ("one", 0o640) and site.plugin.read(file) == file
    site.plugin.delete(file)
    site.folder(etc, write_tree(source, {"hosts": "two"} | ({"more": ""} if root == "rw" else {})))
    assert real.read_text() == "two" and not list(etc.glob(".pulumi-ssh-*"))


def test_a_mounted_file_whose_own_disk_is_full_keeps_its_content(site):
    small = site.lab.folder("small")
    site.machine.sandbox.run("mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", small)
    real = put(site.machine.sandbox.path(f"{small}/file"), 0o644)
    bind(site, small / "file", site.disk / "file")
    Hint("make room for a second copy").is_raised_by(site.file, site.disk / "file", "x" * 100_000)
    assert real.read_text() == "old"


def test_files_that_a_user_may_write_in_folders_that_are_closed(either_site, source):
    site, app = either_site, either_site.machine.accounts.id("app")
    etc = site.disk / "etc"
    put(etc / "own/conf", 0o600, app, app)
    put(etc / "shared/conf", 0o666)
    tree = {"own/conf": "1", "shared/conf": "2"}
    folder = site.folder(**site.as_app(path=etc, source=write_tree(source, tree)))
    assert read_tree(etc) == tree and mode(etc / "own/conf") == 0o600

    write_tree(source, {"own/conf": "3", "own/new": "4"})
    Hint("or give this user write access").is_raised_by(site.change, folder)
    assert read_tree(etc) == tree
    (source / "own/new").unlink()
    site.plugin.delete(site.change(folder))
    site.plugin.close()
    assert read_tree(etc) == tree | {"own/conf": "3"}
    assert not [each for each in leftovers(site.machine) if ".pulumi-ssh-" in each.name]


@pytest.mark.parametrize("user", ["root", "app"])
def test_a_given_mode_holds_under_a_default_acl(either_site, source, user):
    site = either_site
    os.setxattr(site.disk, DEFAULT_ACL, acl(owner=7, user=STRANGER, bits=5, group=5))
    access = {"connection": site.connection(user=user), "mode": "0664"}
    site.file(site.disk / "alone", **access)
    folder = site.folder(site.disk / "app", write_tree(source, {"a": "", "b/c": ""}), **access)
    assert [mode(site.disk / name) for name in ("alone", "app/a", "app/b/c")] == [0o664] * 3
    assert site.plugin.read(folder) == folder


def test_a_running_program_in_a_closed_folder(site):
    app, program = site.machine.accounts.id("app"), site.disk / "bin/sleep"
    put(program, 0o755, app, app).write_bytes(Path("/bin/sleep").read_bytes())
    running = site.machine.sandbox.start(program, "1000", log=site.lab.folder("log") / "sleep.log")
    wait_until(lambda: f"\n{program} 1000" in site.processes(), "the program to start")
    Hint("stop that program first").is_raised_by(site.file, **site.as_app(path=program))
    running.kill()
    site.file(**site.as_app(path=program))
    assert program.read_text() == "text"


def test_a_mounted_file_changes_hands_before_it_gets_a_secret(site):
    real, seen = site.lab.folder("real") / "key", site.lab.folder("seen") / "owners"
    bind(site, put(real, 0o644, STRANGER), site.disk / "key")
    noting = f"! grep -q secret {real} || /usr/bin/stat -c '%u %a' {real} >>{seen}"
    site.machine.install("cat", f'/bin/cat "$@" && {{ {noting}; }}')
    site.file(site.disk / "key", "secret", owner="root", mode="0600")
    assert set(seen.read_text().splitlines()) == {"0 600"}


@pytest.mark.parametrize("count", [2, 40])
def test_a_sync_that_takes_no_option_will_do_and_a_disk_that_fails_will_not(site, source, count):
    """The first is that of coreutils before 8.24."""
    old = {f"file-{number}": "old" for number in range(count)}
    site.machine.install("sync", 'case $1 in -*) echo "sync: invalid option" >&2; exit 1 ;; esac')
    folder = site.folder(site.disk, write_tree(source, old))
    write_tree(source, dict.fromkeys(old, "new"))
    site.machine.install("sync", '[ $# = 0 ] || { echo "sync: No space left" >&2; exit 1; }')
    Hint("make room for a second copy").is_raised_by(site.change, folder)
    assert read_tree(site.disk) == old


def test_files_get_the_time_of_the_copy(either_site, source):
    before = time.time() - 1
    either_site.folder(either_site.disk, write_tree(source, {"a": "", "b": ""}))
    assert before <= (either_site.disk / "a").stat().st_mtime <= time.time()


def test_new_files_get_their_selinux_labels_and_old_ones_keep_theirs(site, source):
    """The real restorecon does nothing under a kernel without SELinux."""
    log, app = site.lab.folder("log") / "labelled", site.disk / "app"
    site.machine.install(
        "restorecon", f'for each; do [ ! -e "$each" ] || echo "$each"; done >>{log}'
    )
    write_tree(app, {"old": "theirs"})
    site.folder(app, write_tree(source, {"old": "1", "new": "2", "sub/deep": "3"}))
    site.file(site.disk / "etc/crontab", name="other")
    expected = [app / "new", app / "sub", site.disk / "etc", site.disk / "etc/crontab"]
    assert log.read_text().splitlines() == list(map(str, expected))


@pytest.mark.not_on("uutils-sudo-rs", reason="its mv words an immutable file as a lack of access")
def test_each_further_cause_has_its_own_message(site):
    run = site.machine.sandbox.run
    path = site.disk / "file"
    file = site.file(path, "old")

    def fails(hint, **changes):
        hint.is_raised_by(site.change, file, **{"content": "new" * 10_000} | changes)
        assert path.read_text() == "old"

    run("chattr", "+i", path)
    try:
        fails(Hint("take that off with `chattr`"))
    finally:
        run("chattr", "-i", path)
    bind(site, path, path, "-o", "ro")
    fails(Hint("unmount it"))
    run("umount", path)
    Hint("shorten that name").is_raised_by(site.file, site.disk / ("long" * 70), name="other")
    site.machine.install("cat", 'ulimit -f 8; trap "" XFSZ; exec /bin/cat "$@"')
    fails(Hint("raise the user's disk quota"))
    site.machine.install("cat", "echo 'cat: write error: Input/output error' >&2; exit 1")
    fails(Hint("mend what the host names"))
    site.machine.install("cat", 'exec /bin/cat "$@"')
    site.change(file, content="new")
    assert read_tree(site.disk) == {"file": "new"}


def test_content_is_synced_before_its_rename_and_the_folder_after(site, source):
    """`make test-vm` cuts the power. This keeps the order in the suite that always runs."""
    log = site.lab.folder("log") / "steps"
    for name in ("sync", "mv"):
        noting = f'echo "{name} $*" >>{log}'
        site.machine.install(name, f'{noting}; exec /bin/{name} "$@"')
    for count in (1, 3, 40):
        log.write_text("")
        write_tree(source, {f"file-{number}": str(count) for number in range(count)})
        site.folder(site.disk, source, name=f"copy-{count}")
        steps = [line for line in log.read_text().splitlines() if "/draft." not in line]
        assert [line.split()[0] for line in steps] == ["sync", "mv", "sync"], steps
        assert count == 40 or ".pulumi-ssh-" in steps[0]
