"""What a copy sends: compressed, only what changed, and only what has not arrived yet."""

import os
import random
import re
import shutil
import time
from hashlib import sha256
from pathlib import Path

import pytest
from lab import PluginError, Secret, in_background, wait_until
from lab.hints import Hint
from lab.journal import journal, leftovers, settle
from lab.relay import Hold, Relay
from lab.site import Site, changed, mode, read_tree, write_tree

MB = 1_000_000
# What a cut can lose: sshd's window, the pipes behind it, and the start of a small file.
WINDOW = 2_600_000


def contents(top):
    files = (path for path in top.rglob("*") if path.is_file())
    return {str(path.relative_to(top)): (mode(path), path.read_bytes()) for path in files}


def write(path, content, rights=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(rights)
    return path


def edited(rng, content, edits):
    """Each edit removes some bytes and inserts others."""
    for _ in range(edits):
        at = rng.randrange(len(content))
        content = (
            content[:at] + rng.randbytes(rng.randrange(99)) + content[at + rng.randrange(99) :]
        )
    return content


def behind_a_relay(site, **changes):
    relay = Relay(site.lab, site.machine)
    return relay, {
        "connection": site.connection(host=relay.address, **changes),
        "pollSeconds": 0.05,
    }


def assert_nothing_is_left(site, resource):
    site.next_operation().delete(resource)
    site.plugin.close()
    settle(site.machine)
    assert read_tree(site.disk) == {}
    assert [each for each in leftovers(site.machine) if "pulumi-ssh" in each.name] == []


@pytest.mark.parametrize(("program", "limit"), [("zstd", 150_000), ("gzip", 400_000), (None, 0)])
def test_the_best_format_that_the_host_has_is_used(lab, source, program, limit):
    site = Site(lab)
    (site.machine.folder / "bin/gzip").unlink()
    site.add_programs(*filter(None, [program]))
    relay, access = behind_a_relay(site)
    tree = {f"lib/{n}.js": f"exports.number = {n};\n" * 300 for n in range(300)}
    with (write_tree(source, tree) / "sparse").open("wb") as sparse:
        sparse.truncate(100 * MB if program else MB)
    sent = relay.cut_in_turn()
    site.folder(site.disk / "app", source, **access)
    assert contents(site.disk / "app") == contents(source)
    assert sent() < limit if program else sent() > 3 * MB


def test_what_does_not_shrink_needs_no_program_to_unpack_it(lab, source):
    site = Site(lab)
    site.machine.install("zstd", "exit 1")
    file = write(source / "photo", random.Random(1).randbytes(2 * MB))
    site.plugin.create("SshFile", site.inputs(source=file, path=site.disk / "photo"))
    assert contents(site.disk) == contents(source)


def test_one_changed_byte_sends_little_on_every_host(any_site, source):
    site, content = any_site, random.Random(2).randbytes(4 * MB)
    relay, access = behind_a_relay(site, user="app")
    file, path = write(source / "it's $(large)", content, 0o755), site.disk / "it's $(large)"
    resource = site.plugin.create("SshFile", site.inputs(source=file, path=path, **access))
    for new in (content[:MB] + b"x" + content[MB:], content[5:] + b"end"):
        file.write_bytes(new)
        sent = relay.cut_in_turn()
        resource = site.next_operation().update(resource, resource.inputs)
        assert contents(site.disk) == contents(source) and sent() < 150_000
    assert len(list(journal(site.machine, "app").glob("*/chunks.*"))) == 1
    assert_nothing_is_left(site, resource)


def test_a_dd_that_counts_only_in_blocks_serves_too(lab, source):
    site, rng = Site(lab), random.Random(3)
    site.machine.install("dd", 'case $* in *iflag*) exit 1 ;; esac; exec /usr/bin/dd "$@"')
    relay, access = behind_a_relay(site)
    file = write(source / "large", rng.randbytes(3 * MB))
    folder = site.folder(site.disk, source, **access)
    file.write_bytes(edited(rng, file.read_bytes(), 3))
    sent = relay.cut_in_turn()
    site.next_operation().update(folder, folder.inputs)
    assert contents(site.disk) == contents(source) and sent() < 200_000


@pytest.mark.parametrize("activate", [None, "true"], ids=["copy", "release"])
def test_a_cut_upload_goes_on_by_itself(either_site, source, activate):
    site, rng = either_site, random.Random(4)
    relay, access = behind_a_relay(site, user="app")
    for number in range(40):
        write(source / f"a/{number % 4}/{number}", rng.randbytes(150_000), 0o444)
    write(source / "b/large", rng.randbytes(14 * MB), 0o555)
    sent = relay.cut_in_turn(5 * MB, 8 * MB, 6 * MB)
    folder = site.folder(site.disk / "new/app", source, activate=activate, **access)
    arrived = {name: content for name, (_, content) in contents(site.disk).items()}
    assert arrived == {
        f"new/app/{name}": content for name, (_, content) in contents(source).items()
    }
    assert [mode(site.disk / "new/app" / name) for name in ("a/0/0", "b/large")] == [0o644, 0o755]
    assert sent() < 20 * MB + 3 * WINDOW
    assert_nothing_is_left(site, folder)


@pytest.mark.parametrize("has_tar", [True, False], ids=["tar", "no tar"])
def test_the_next_run_goes_on_while_the_host_still_waits_for_the_killed_one(lab, source, has_tar):
    site, hold = Site(lab), Hold()
    if not has_tar:
        (site.machine.folder / "bin/tar").unlink()
    relay, access = behind_a_relay(site)
    file = write(source / "large", random.Random(5).randbytes(20 * MB))
    inputs = site.inputs(source=file, path=site.disk / "large", **access)
    sent = relay.cut_in_turn(19 * MB, hold=hold)
    copying = in_background(lambda: site.plugin.create("SshFile", inputs))
    assert hold.reached.wait(60)
    progress = r"sending 1 file: \d+\.\d MB of 20\.0 MB, [\d.]+ MB/s"
    assert re.search(progress, site.plugin.engine.wait_for("MB/s"))
    site.plugin.kill()
    assert copying.exception()
    resource = site.next_operation().create("SshFile", inputs)
    site.plugin.close()
    hold.end(deliver=True)
    settle(site.machine)
    assert contents(site.disk) == contents(source) and sent() < 20 * MB + WINDOW
    assert_nothing_is_left(site, resource)


@pytest.mark.parametrize("then", ["another source", "no journal", "destroy"])
def test_what_a_cut_upload_has_left_goes_when_it_is_not_needed(lab, source, then):
    site, rng = Site(lab), random.Random(6)
    relay, access = behind_a_relay(site)
    write(source / "large", rng.randbytes(9 * MB))
    relay.cut_in_turn(3 * MB, MB, MB, MB)
    with pytest.raises(PluginError, match="connection was lost") as error:
        site.folder(site.disk / "app", source, **access)
    folder = error.value.stored
    site.plugin.close()
    settle(site.machine)
    assert contents(site.disk)
    if then == "no journal":
        shutil.rmtree(journal(site.machine))
    if then == "another source":
        write(source / "large", rng.randbytes(2 * MB))
        folder = site.next_operation().update(folder, folder.inputs)
        assert contents(site.disk) == {"app/large": contents(source)["large"]}
    assert_nothing_is_left(site, folder)


def leave_a_tar_waiting(site, source, size, way="kill", activate=None):
    """Ends an update while the network holds back its second half, and then runs it again."""
    relay, access = behind_a_relay(site)
    folder = site.folder(site.disk, write_tree(source, {"first": "1"}), activate=activate, **access)
    hold, stored = end_an_update_halfway(site, source, relay, folder, size, way)
    site.next_operation().update(stored, folder.inputs)
    return hold


def end_an_update_halfway(site, source, relay, folder, size, way="kill"):
    rng, hold = random.Random(9), Hold()
    for number in range(60):
        write(source / f"private/{number}", rng.randbytes(size // 60))
    (source / "private").chmod(0o700)
    relay.cut_in_turn(size // 2, hold=hold)
    copying = in_background(lambda: site.next_operation().update(folder, folder.inputs))
    assert hold.reached.wait(60)
    wait_until(lambda: list(site.disk.glob(".pulumi-ssh-*/private/*")), "the first files")
    getattr(site.plugin, way)()
    return hold, copying.exception().stored or folder


@pytest.mark.parametrize(
    "case",
    [(900_000, "kill"), (3 * MB, "kill"), (3 * MB, "cancel"), (900_000, "kill", "true")],
    ids=["small", "resumable", "cancelled", "release"],
)
def test_the_late_bytes_of_a_cut_upload_open_no_private_folder(either_site, source, case):
    site = either_site
    hold = leave_a_tar_waiting(site, source, *case)
    wait_until(lambda: "tar -x" not in site.processes(), "the first `tar` to be stopped")
    hold.end(deliver=True)
    assert contents(site.disk) == contents(source)


def test_without_proc_a_late_tar_is_found_by_ps(lab, source):
    site = Site(lab)
    site.hide_proc()
    site.machine.install("ps", 'case $2 in pgid=) echo "$4" ;; *) echo "start of $4" ;; esac')
    leave_a_tar_waiting(site, source, 900_000)
    wait_until(lambda: "tar -x" not in site.processes(), "the first `tar` to be stopped")
    assert contents(site.disk) == contents(source)


@pytest.mark.parametrize("activate", [None, "true"], ids=["copy", "release"])
@pytest.mark.parametrize("size", [900_000, 3 * MB], ids=["small", "resumable"])
def test_a_late_tar_that_cannot_be_identified_keeps_its_closed_folder(lab, source, size, activate):
    site = Site(lab)
    site.hide_proc()
    hold = leave_a_tar_waiting(site, source, size, activate=activate)
    assert [mode(draft) for draft in site.disk.glob(".pulumi-ssh-*")] == [0o700]
    hold.end(deliver=True)
    wait_until(lambda: not list(site.disk.glob(".pulumi-ssh-*")), "the first copy to clean up")
    assert contents(site.disk) == contents(source)


def test_the_late_upload_of_a_user_does_not_land_on_a_newer_one_of_root(lab, source):
    site = Site(lab)
    relay = Relay(lab, site.machine)
    connection = site.connection(host=relay.address, user="app")
    folder = site.folder(site.disk, write_tree(source, {"z": "1"}), connection=connection)
    hold, _ = end_an_update_halfway(site, write_tree(source, {"z": "2"}), relay, folder, 900_000)
    for version in "34":
        write_tree(source, {"z": version})
        folder = site.next_operation().update(folder, changed(folder, connection=site.connection()))
    assert [mode(draft) for draft in site.disk.glob(".pulumi-ssh-*")] == [0o700]
    hold.end(deliver=True)
    wait_until(lambda: not list(site.disk.glob(".pulumi-ssh-*")), "the first copy to clean up")
    assert contents(site.disk) == contents(source)


def test_a_shell_that_has_begun_to_commit_is_not_stopped(lab, source):
    site, gate = Site(lab), lab.folder("gate")
    old = {f"{name}/file": "old" for name in "abc"}
    folder = site.folder(site.disk, write_tree(source, old))
    pausing = f"if mkdir {gate}/reached; then until [ -e {gate}/open ]; do sleep 0.05; done; fi"
    site.machine.install(
        "mv", f'/usr/bin/mv "$@" || exit; case $* in *" ..") {pausing} 2>/dev/null ;; esac'
    )
    write_tree(source, dict.fromkeys(old, "new"))
    copying = in_background(lambda: site.next_operation().update(folder, folder.inputs))
    wait_until((gate / "reached").exists, "the first rename")
    site.plugin.kill()
    assert copying.exception()
    write_tree(source, old | {"extra": "1"})
    copying = in_background(lambda: site.next_operation().update(folder, folder.inputs))
    wait_until(lambda: list(site.disk.glob(".pulumi-ssh-*/extra")) or copying.done(), "the drafts")
    assert "bin/mv" in site.processes()
    (gate / "open").touch()
    copying.result()
    assert contents(site.disk) == contents(source)


def test_parts_that_have_no_room_are_not_sent(lab, source):
    site, rng = Site(lab), random.Random(10)
    site.machine.sandbox.run("mount", "-t", "tmpfs", "-o", "size=22m", "tmpfs", site.disk)
    relay, access = behind_a_relay(site)
    file = write(source / "large", rng.randbytes(10 * MB))
    folder = site.folder(site.disk, source, **access)
    file.write_bytes(file.read_bytes()[: 3 * MB] + rng.randbytes(7 * MB))
    sent = relay.cut_in_turn()
    site.next_operation().update(folder, folder.inputs)
    assert contents(site.machine.sandbox.path(str(site.disk))) == contents(source)
    assert sent() < 10 * MB + 2 * WINDOW


@pytest.mark.parametrize("has_an_old_copy", [False, True], ids=["whole", "delta"])
def test_a_large_source_that_changes_during_the_copy_is_not_deployed(lab, source, has_an_old_copy):
    site, rng = Site(lab), random.Random(11)
    file = write(source / "large", rng.randbytes(5 * MB if has_an_old_copy else 1))
    folder, old = site.folder(site.disk, source), contents(source)
    file.write_bytes(file.read_bytes() + rng.randbytes(5 * MB))
    # The last step before the copy. It changes a byte that has to be sent.
    until = {"command": f"echo | dd of={file} bs=1 seek={file.stat().st_size - 9} conv=notrunc"}
    with pytest.raises(PluginError, match="`source` has large, which changed"):
        site.change(folder, until=until)
    assert contents(site.disk) == old


def test_a_secret_leaves_no_part_no_hash_and_no_size(lab):
    site, hold, text = Site(lab), Hold(), Secret(random.Random(7).randbytes(1_500_000).hex())
    relay, access = behind_a_relay(site)
    relay.cut_in_turn(MB, hold=hold)
    copying = in_background(lambda: site.file(site.disk / "key", text, **access))
    assert hold.reached.wait(60)
    time.sleep(1.5)  # The figures would come after a second.
    hold.end(deliver=False)
    assert copying.exception() and "MB" not in site.plugin.engine.messages()
    site.plugin.close()
    settle(site.machine)
    assert read_tree(site.disk) == {}
    site.next_operation()
    site.file(site.disk / "key", text)
    assert list(journal(site.machine).glob("*/chunks.*")) == []
    site.machine.sandbox.run("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", site.disk)
    with pytest.raises(PluginError, match=r"has 1\.0 MB free") as error:
        site.file(site.disk / "key", text)
    assert "need" not in str(error.value)


@pytest.mark.not_on("esxi", reason="it has no `df` of the usual kind")
def test_a_disk_that_is_too_small_fails_before_the_upload(either_site, source):
    site, run = either_site, either_site.machine.sandbox.run
    run("mount", "-t", "tmpfs", "-o", "size=2m", "a name with 5 spaces in", site.disk)
    relay, access = behind_a_relay(site)
    write(source / "large", random.Random(8).randbytes(12 * MB))
    sent = relay.cut_in_turn()
    said = Hint("make room for a second copy").is_raised_by(
        site.folder, site.disk, source, **access
    )
    assert f"they need 12.0 MB, and {site.disk} has 2.1 MB free" in said and sent() < 3 * WINDOW
    run("mount", "-o", "remount,size=20m", site.disk)
    site.folder(site.disk, source, **access)
    assert contents(site.machine.sandbox.path(str(site.disk))) == contents(source)


def test_a_folder_for_many_hosts_is_read_once_unless_it_changes(lab, source):
    site, file = Site(lab), write(source / "large", bytes(20 * MB))
    time.sleep(2.1)  # Until then, its time stamp proves nothing.

    def check(name):
        io = Path(f"/proc/{site.plugin.process.pid}/io")
        before = int(io.read_text().split()[1])
        inputs = site.inputs(source=source, path="/app")
        checked = site.plugin.check("SshDirectory", inputs, name=name)
        return checked, (int(io.read_text().split()[1]) - before) // (20 * MB)

    first, *others = [check(f"host-{number}") for number in range(5)]
    assert first[1] == 1 and others == [(first[0], 0)] * 4
    status = file.stat()
    file.write_bytes(b"x" * status.st_size)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert check("later")[0] != first[0]


def test_a_delta_or_a_resumed_copy_is_exact_whatever_has_happened(either_site, source):
    """Each seeded round edits the source, does harm on the host or to the link, and copies."""
    site, rng = either_site, random.Random(f"{either_site.kind}-29")
    relay, access = behind_a_relay(site, user="app")
    files = [write(source / name, rng.randbytes(2 * MB)) for name in ("one", "sub/two")]
    path, lists = site.disk / "app", journal(site.machine, "app")
    folder = site.folder(path, source, **access)

    def flip_a_bit(file):
        content = bytearray(file.read_bytes())
        content[min(len(content), MB) // 2] ^= 1
        file.write_bytes(content)

    def make_a_list_stale():
        """It gets to describe another file, which has the same bytes in other places."""
        (own,) = lists.glob(f"*/chunks.*.{sha256((path / 'one').read_bytes()).hexdigest()[:32]}")
        listed, record = own.read_bytes(), 5
        own.write_bytes(listed[:1] + listed[1 + record :] + listed[1 : 1 + record])

    def cut_and_damage_what_is_kept():
        relay.cut_in_turn(3 * MB + rng.randrange(MB), *[100_000] * 3)
        with pytest.raises(PluginError) as error:
            site.next_operation().update(folder, folder.inputs)
        site.plugin.close()
        settle(site.machine)
        kept = path.rglob(".pulumi-ssh-*/*.new")
        flip_a_bit(max(kept, key=lambda each: each.stat().st_size))
        return error.value.stored

    harms = {
        "none": lambda: None,
        "cut": lambda: None,
        "kept part damaged": cut_and_damage_what_is_kept,
        "file edited": lambda: flip_a_bit(path / "one"),
        "file shortened": lambda: os.truncate(path / "sub/two", rng.randrange(MB)),
        "list stale": make_a_list_stale,
        "list shortened": lambda: os.truncate(next(lists.glob("*/chunks.*")), rng.randrange(999)),
    }
    for harm in rng.sample(list(harms), len(harms)):
        added = 3 * MB if harm in {"cut", "kept part damaged"} else 0
        for file in files:
            new = edited(rng, file.read_bytes()[: 2 * MB], rng.randint(1, 4))
            file.write_bytes(new + rng.randbytes(added))
        folder = harms[harm]() or folder
        sent = relay.cut_in_turn(*[rng.randrange(MB, 5 * MB)] * (harm == "cut"))
        folder = site.next_operation().update(folder, folder.inputs)
        assert contents(path) == contents(source), harm
        was_sent_whole = "sending every file whole" in site.plugin.engine.messages()
        if harm != "list shortened":
            assert was_sent_whole == (harm not in {"none", "cut"}), harm
        assert sent() < {"none": 400_000, "cut": 6_400_000 + WINDOW}.get(harm, 20 * MB), harm
    assert_nothing_is_left(site, folder)
