"""A cut link, a full disk, a closed folder, Ctrl-C and a timeout lose nothing."""

import math
import random
from dataclasses import replace

import pytest
from lab import PluginError, in_background, wait_until
from lab.hints import Hint
from lab.journal import settle, shells
from lab.relay import Relay
from lab.site import Site, read_tree, write_tree

READ_ONLY = Hint("mount it for writing, or choose another `path`")


def behind_a_relay(site):
    relay = Relay(site.lab, site.machine)
    return relay, site.connection(host=relay.address)


def failure(call, *args, **options):
    try:
        call(*args, **options)
    except PluginError as error:
        return error
    raise AssertionError("it succeeded")


def cut_points(relay, work, count):
    """Places after the login, both ways, at which to cut a connection that does the same work."""
    carried = relay.cut_next_after(math.inf)
    work()
    return [
        (total - round(span * step / count) - 1, downstream)
        for downstream, total in enumerate(list(carried))
        for span in [min(total, 700) if downstream else total - 2000]
        for step in range(count)
    ]


def test_a_link_that_died_between_two_commands_costs_neither(either_site):
    relay, connection = behind_a_relay(either_site)
    either_site.command("true", connection=connection)
    earlier = shells(either_site.machine)
    relay.cut()
    # A receipt that the cut has lost is sent again, by a new shell that stays.
    wait_until(
        lambda: not shells(either_site.machine) & earlier, "the shells of the cut link to end"
    )
    assert either_site.stdout("echo second", connection=connection) == "second\n"


def test_with_the_link_cut_at_any_point_each_file_is_old_or_new(either_site, source):
    site, path, rng = either_site, either_site.disk / "app", random.Random(31)
    relay, connection = behind_a_relay(site)
    state = [site.folder(path, source, connection=connection, pollSeconds=0.05)]

    def update():
        state[0] = site.next_operation().update(state[0], state[0].inputs)

    def edit():
        for each in source.glob("only-*"):
            each.unlink()
        names = ["a", "b", "sub/c", f"only-{rng.randrange(1000, 9999)}"]
        write_tree(source, {name: rng.randbytes(2000).hex() for name in names})

    for _ in range(2):
        edit()
        update()
    edit()
    errors = []
    for limit, downstream in cut_points(relay, update, 7):
        old = read_tree(path)
        edit()
        relay.cut_next_after(limit, downstream=downstream)
        if error := in_background(update).exception():
            errors.append(str(error))
            state[0] = error.stored or state[0]
            site.plugin.close()
            settle(site.machine)
            assert read_tree(path).items() <= {*old.items(), *read_tree(source).items()}
            assert site.next_operation().diff(state[0], state[0].inputs).diffs
            update()
        assert read_tree(path) == read_tree(source)
    assert errors
    for error in errors:
        Hint("run the same Pulumi command again, which finishes").is_in(error)
    site.next_operation().delete(state[0])
    assert read_tree(site.disk) == {}


def test_a_first_copy_whose_answer_is_lost_still_owns_its_files(site, source):
    gate = site.lab.folder("gate") / "open"
    waiting = f"until [ -e {gate} ]; do sleep 0.1; done"
    site.machine.install("mv", f'/bin/mv "$@"; case $PWD in *.pulumi-ssh-*) {waiting} ;; esac')
    path, tree = site.disk / "new/app", {"a": "1", "b/c": "2"}
    copying = in_background(lambda: site.folder(path, write_tree(source, tree)))
    wait_until((path / "b").exists, "the files to arrive")
    # As in a crash of the host, the draft folder is left behind.
    site.machine.sshd.restart()
    stored = copying.exception().stored
    assert list(path.glob(".pulumi-ssh-*"))
    site.next_operation().delete(site.plugin.read(stored))
    assert read_tree(site.disk) == {}


def test_a_full_disk(either_site, source):
    site, run = either_site, either_site.machine.sandbox.run
    run("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", site.disk)
    disk, path = site.machine.sandbox.path(str(site.disk)), site.disk / "app"
    tree = {"a": "old", "gone": "old"}
    folder = site.folder(path, write_tree(source, tree))
    (source / "gone").unlink()
    write_tree(source, {"a": "new", "big": "x" * (8 << 20)})
    error = failure(site.change, folder)
    assert "none was changed" in Hint("make room for a second copy").is_in(str(error))
    assert "its disk is full" in str(error)
    assert read_tree(disk / "app") == tree and error.stored is None

    first = failure(site.folder, site.disk / "other/app", source, "other")
    assert read_tree(disk / "other") == {"app": None}
    run("mount", "-o", "remount,size=32m", site.disk)
    done = [site.change(folder), site.change(first.stored)]
    assert read_tree(disk / "app") == read_tree(disk / "other/app") == read_tree(source)
    for each in done:
        site.plugin.delete(each)
    assert read_tree(disk) == {}


def test_a_read_only_file_system(either_site, source):
    site, run = either_site, either_site.machine.sandbox.run
    folder = site.folder(site.disk, write_tree(source, {"a": "old", "sub/b": "old"}))
    run("mount", "--bind", site.disk / "sub", site.disk / "sub")
    run("mount", "-o", "remount,bind,ro", site.disk / "sub")
    write_tree(source, {"a": "new", "sub/b": "new"})
    assert "Read-only file system" in READ_ONLY.is_raised_by(site.change, folder)
    assert read_tree(site.disk) == {"a": "old", "sub/b": "old"}
    assert "Read-only file system" in READ_ONLY.is_raised_by(site.plugin.delete, folder)
    run("mount", "-o", "remount,bind,rw", site.disk / "sub")
    site.change(folder)
    assert read_tree(site.disk) == read_tree(source)


def test_what_a_user_may_not_do_names_sudo(either_site):
    site = either_site
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    write_tree(site.disk, {"roots": None, "closed": None})
    (site.disk / "closed").chmod(0o700)
    needs_root = Hint("only root can give files to another user")
    for hint, said, inputs in [
        (
            Hint("or give this user write access"),
            "Permission denied",
            {"path": site.disk / "roots/file"},
        ),
        (Hint("or open that folder to this user"), "enter", {"path": site.disk / "closed/a/b"}),
        (needs_root, "`owner`", {"path": site.disk / "file", "owner": "root"}),
        (needs_root, "`group`", {"path": site.disk / "other", "group": "docker"}),
    ]:
        assert said in hint.is_raised_by(site.file, **site.as_app(**inputs))
        assert not inputs["path"].exists()
        site.file(**site.as_app(**inputs, sudo=True))


def test_a_folder_that_was_closed_is_not_taken_for_empty(site):
    file = site.file(**site.as_app(path=site.disk / "folder/file"))
    (site.disk / "folder").chmod(0)
    for call in (site.plugin.read, site.plugin.delete):
        assert "may not enter" in str(failure(call, file))


@pytest.mark.not_on(
    "openwrt", reason="tar runs twice there, and the slow one would eat the archive"
)
@pytest.mark.parametrize("how", ["ctrl-c", "timeout"])
def test_an_interrupted_copy(site, source, how):
    path, tools = site.disk / "app", site.machine.folder / "bin"
    folder = site.folder(path, write_tree(source, {"a": "old"}))
    write_tree(source, {"a": "new", "big": "x" * (40 << 20)})
    real = (tools / "tar").rename(site.lab.folder("tools") / "tar")
    draining = "while /bin/sleep 0.2 && [ $(head -c 900000 | wc -c) != 0 ]; do :; done"
    site.machine.install("tar", f'{{ head -c 100000; {draining}; }} | {real} "$@"')
    limit = {"timeout": 4} if how == "timeout" else {}
    copying = in_background(lambda: site.plugin.update(folder, folder.inputs, **limit))
    if how == "ctrl-c":
        wait_until(lambda: list(path.glob(".pulumi-ssh-*/big")), "the copy to start")
        site.plugin.cancel()
    error = copying.exception()
    if how == "timeout":
        Hint("raise this resource's `customTimeouts`").is_in(str(error))
    site.next_operation()
    settle(site.machine)
    assert (path / "a").read_text() == "old"
    assert [each.name for each in path.iterdir() if ".kept-" not in each.name] == ["a"]

    real.rename(tools / "tar")
    done = site.plugin.update(error.stored, folder.inputs, timeout=120)
    assert read_tree(path) == read_tree(source) and site.plugin.read(done) == done


def test_a_copy_that_fails_on_a_new_machine_is_deleted_there(lab, site, source):
    old = site.folder("app", write_tree(source, {"a": "1"}), machine="vm-1")
    other = Site(lab)
    other.machine.install("mv", '/bin/mv "$@"; exit 1')
    error = failure(site.change, old, connection=other.connection(), machine="vm-2")
    assert error.stored.inputs == old.inputs
    site.next_operation().delete(error.stored)
    assert (site.machine.accounts.home() / "app/a").exists()
    assert not (other.machine.accounts.home() / "app").exists()


def test_a_source_that_changes_during_the_copy(site, source):
    write_tree(source, {"a": "1", "b": "1"})
    # The last step before the copy.
    until = {"command": f"echo 2 >{source}/b"}
    hint = Hint("run `pulumi up` again once nothing writes to it")
    assert "`source` has b, which changed" in hint.is_raised_by(
        site.folder, site.disk, source, until=until
    )
    assert read_tree(site.disk) == {}
    site.folder(site.disk, source)
    assert read_tree(site.disk) == {"a": "1", "b": "2\n"}


def test_a_timeout_lets_the_command_tidy_up(either_site):
    site, log = either_site, either_site.disk / "log"
    command = f"trap 'sleep 1; echo tidied >{log}; exit' TERM; sleep ${{WAIT:-0}} & wait"
    old = site.command(command, delete=command)
    slow = old.inputs | {"environment": {"WAIT": "1234"}}
    hint = Hint("raise this resource's `customTimeouts`")
    assert "may have run in part" in hint.is_raised_by(site.plugin.update, old, slow, timeout=5)
    assert log.read_text() == "tidied\n" and "sleep 1234" not in site.processes()
    hint.is_raised_by(site.plugin.delete, replace(old, inputs=slow), timeout=5)
    site.plugin.update(old, old.inputs | {"environment": {"WAIT": "3"}}, timeout=60)


def test_ctrl_c_reaches_what_has_left_the_process_group_and_starts_nothing_more(site):
    command = f"/usr/bin/timeout 100 sleep 1234; echo >{site.disk}/after"
    running = in_background(lambda: site.command(command))
    wait_until(lambda: "\nsleep 1234" in site.processes(), "the command to start")
    site.plugin.cancel()
    assert "cancelled" in str(running.exception())
    wait_until(lambda: "sleep 1234" not in site.processes(), "the command to end", timeout=20)
    assert read_tree(site.disk) == {}


@pytest.mark.parametrize("then", ["up", "destroy"])
@pytest.mark.parametrize(
    "trees", [({"x/a": "1"}, {"x": "2", "y": "3"}), ({"x": "1"}, {"x/a": "2"})]
)
@pytest.mark.kinds_take_turns
def test_a_change_of_kind_that_was_cut_short(lab, site, trees, then):
    old, new = (write_tree(lab.folder("source"), tree) for tree in trees)
    relay, connection = behind_a_relay(site)
    folder = site.folder(site.disk / "app", old, connection=connection)
    tools, begun = site.machine.folder / "bin", lab.folder("sign") / "begun"
    (tools / "tar").rename(tools / "real-tar")
    site.machine.install("tar", f"touch {begun}; while [ -e {begun} ]; do sleep 0.1; done")
    copying = in_background(lambda: site.change(folder, source=new))
    wait_until(begun.exists, "the copy to start")
    relay.cut()
    stored = copying.exception().stored
    begun.unlink()
    settle(site.machine)
    (tools / "real-tar").rename(tools / "tar")
    if then == "up":
        stored = site.change(site.next_operation().read(stored), source=new)
        assert read_tree(site.disk / "app") == trees[1]
    site.next_operation().delete(stored)
    assert read_tree(site.disk) == {}
