"""Where the journal is, who can read it, and what happens when it is unfit."""

import os
import shutil

import pytest
from lab import Secret, in_background, wait_until
from lab.hints import Hint
from lab.journal import journal, leftovers, settle
from lab.relay import Relay
from lab.site import mode, read_tree, write_tree

REMOVE_IT = Hint("unless another stack shares something with this resource")


def make_read_only(site, *paths):
    for path in paths:
        site.machine.sandbox.run("mount", "--bind", path, path)
        site.machine.sandbox.run("mount", "-o", "remount,bind,ro", path)


def fallback(site):
    return site.machine.sandbox.path(f"/var/tmp/pulumi-ssh-{site.machine.accounts.id('app')}")


def renamed(site, **inputs):
    """A file and a command, each under an old name and under a new one."""
    inputs = site.inputs(**inputs)
    file = inputs | {"path": str(site.disk / "file"), "content": "text"}
    command = inputs | {"create": f"touch {site.disk}/runs", "delete": f"rm -f {site.disk}/runs"}
    both = {"SshFile": file, "SshCommand": command}
    made = [
        [site.next_operation().create(kind, each, name=name) for kind, each in both.items()]
        for name in ("old", "new")
    ]
    site.next_operation()
    settle(site.machine)
    return made


def delete_each(site, resources):
    for each in resources:
        site.next_operation().delete(each)
    site.next_operation()
    settle(site.machine)


@pytest.mark.parametrize("user", ["root", "app"])
def test_it_is_private_and_has_no_input_of_a_command(either_site, user):
    site, gate = either_site, either_site.disk / "gate"
    inputs = {
        "connection": site.connection(user=user),
        "create": f"echo waiting >&2; until [ -e {gate} ]; do sleep 0.05; done; umask # SECRET",
        "delete": "true SECRET",
        "environment": {"TOKEN": "SECRET"},
        "stdin": "SECRET\n" * 1000,
    }
    site.file(site.disk / "file", Secret("SECRET"), connection=inputs["connection"])
    running = in_background(lambda: site.stdout(**inputs))
    site.plugin.engine.wait_for("waiting", "INFO")
    found = [journal(site.machine, user), *journal(site.machine, user).rglob("*")]
    assert {each.name.split(".")[0] for each in found} >= {"claim", "run", "output", "shell"}
    assert {mode(each) for each in found} == {0o600, 0o700}
    assert {each.stat().st_uid for each in found} == {site.machine.accounts.id(user)}
    assert not [each for each in found if each.is_file() and b"SECRET" in each.read_bytes()]
    gate.touch()
    assert running.result() == site.machine.ssh("umask", user).stdout


def test_a_read_only_home_falls_back_on_var_tmp(either_site):
    site = either_site
    make_read_only(site, site.machine.accounts.home("app"))
    old, new = renamed(site, connection=site.connection(user="app"))
    assert mode(fallback(site)) == 0o700
    delete_each(site, old)
    assert read_tree(site.disk) == {"file": "text", "runs": ""}
    delete_each(site, new)
    assert (read_tree(site.disk), leftovers(site.machine)) == ({}, [])


@pytest.mark.parametrize("trap", ["folder", "symlink"])
def test_a_place_that_another_user_has_made_is_not_used(site, trap):
    make_read_only(site, site.machine.accounts.home("app"))
    planted = site.lab.folder("planted") if trap == "symlink" else fallback(site)
    if trap == "symlink":
        os.chown(planted, site.machine.accounts.id("app"), -1)
        fallback(site).symlink_to(planted)
    else:
        planted.mkdir()
    planted.chmod(0o777)
    old, new = renamed(site, connection=site.connection(user="app"))
    assert list(planted.iterdir()) == []

    site.plugin.delete(old[0])
    site.plugin.engine.wait_for("no writable place for the journal", "WARNING")
    site.plugin.diff(new[1], new[1].inputs)
    site.plugin.delete(old[1])
    assert read_tree(site.disk) == {"file": "text", "runs": ""}
    site.next_operation().delete(new[1])
    assert read_tree(site.disk) == {"file": "text"}


def test_without_a_journal_a_cut_command_is_not_sent_again(site):
    make_read_only(site, "/var/lib", "/var/tmp")
    relay, log, gate = Relay(site.lab, site.machine), site.disk / "log", site.disk / "gate"
    command = f"echo begun; until [ -e {gate} ]; do sleep 0.1; done; seq 99999 && echo done >>{log}"
    connection = site.connection(host=relay.address)
    running = in_background(lambda: site.command(command, connection=connection))
    site.plugin.engine.wait_for("6 bytes of stdout", "INFO")
    relay.cut()
    message = Hint("check on the host what it did").is_in(str(running.exception()))
    assert "so it may have run" in message and "stdout: begun" in message
    gate.touch()
    settle(site.machine)
    assert log.read_text() == "done\n"


class SmallDisk:
    def __init__(self, site):
        site.machine.sandbox.run("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", "/var/lib")
        self.filling = "cat /dev/zero >/var/lib/filler 2>/dev/null"
        self.filler = site.machine.sandbox.path("/var/lib/filler")


def test_on_a_full_disk_commands_and_deletes_still_work(either_site):
    site, disk = either_site, SmallDisk(either_site)
    old, new = renamed(site)
    numbers = "".join(f"{n}\n" for n in range(1, 100_001))
    assert site.stdout(f"{disk.filling}; seq 100000") == numbers
    site.machine.sandbox.attempt("sh", "-c", disk.filling.replace(">", ">>", 1))
    site.next_operation()
    site.machine.sandbox.attempt("sh", "-c", disk.filling.replace(">", ">>", 1))
    assert site.stdout("seq 100000") == numbers
    new[0] = site.change(new[0], content="edited")
    message = Hint("make room for a second copy").is_raised_by(
        site.file, site.disk / "more", name="more"
    )
    assert "none was changed" in message
    delete_each(site, old)
    assert read_tree(site.disk) == {"file": "edited", "runs": ""}
    delete_each(site, new)
    assert (read_tree(site.disk), leftovers(site.machine)) == ({}, [])


def test_output_that_neither_the_link_nor_the_disk_took_is_not_passed_off_as_whole(either_site):
    site, gate, disk = either_site, either_site.disk / "gate", SmallDisk(either_site)
    command = f"echo waiting >&2; until [ -e {gate} ]; do sleep 0.05; done; seq 100000"
    running = in_background(lambda: site.command(command))
    site.plugin.engine.wait_for("waiting", "INFO")
    site.plugin.kill()
    assert running.exception()
    gate.touch()
    settle(site.machine)
    site.next_operation()
    message = Hint("if the command is safe to repeat").is_raised_by(site.command, command)
    assert "its output was lost" in message and not disk.filler.exists()
    assert site.stdout(command).endswith("\n100000\n")


@pytest.mark.parametrize("damage", [b"", b"\0" * 300, b"outline=v2:AAAA delete=\xff\n"])
@pytest.mark.kinds_take_turns
def test_a_damaged_claim_stops_the_deletes_that_it_may_concern(site, damage):
    old, new = renamed(site)
    for claim in journal(site.machine).glob("*/claim.*"):
        claim.write_bytes(damage)
    for each in old:
        message = REMOVE_IT.is_raised_by(site.next_operation().delete, each)
    assert read_tree(site.disk) == {"file": "text", "runs": ""}

    # An `up` knows what the program holds.
    for kept, each in zip(new, old, strict=True):
        site.next_operation().diff(kept, kept.inputs)
        if each.kind == "SshFile":
            site.plugin.delete(each)
    assert read_tree(site.disk) == {"file": "text", "runs": ""}
    site.machine.ssh(message.rpartition("try again: ")[2])
    delete_each(site, [old[1], *new])
    assert (read_tree(site.disk), leftovers(site.machine)) == ({}, [])


@pytest.mark.parametrize("is_leaving", [True, False])
def test_a_claim_without_its_details_is_damaged_unless_it_has_just_gone(site, source, is_leaving):
    write_tree(source, {"a": "1"})
    old, _ = (site.folder(site.disk / "app", source, name) for name in ("old", "new"))
    site.next_operation()
    settle(site.machine)
    # Another stack's delete, between our reading of its claim and of the details.
    claim = '"${1%/*}"/claim.*."$(echo "${1##*/}" | cut -d. -f3)"' if is_leaving else ""
    site.machine.install(
        "cat", f'case $1 in */details.*) rm "$1" {claim} ;; esac; exec /bin/cat "$@"'
    )
    if is_leaving:
        site.plugin.delete(old)
    else:
        REMOVE_IT.is_raised_by(site.plugin.delete, old)
    assert read_tree(site.disk) == ({} if is_leaving else {"app/a": "1"})


def test_a_damaged_run_is_reported_once(site):
    running = in_background(lambda: site.command("echo waiting >&2; sleep 0.5"))
    wait_until(lambda: list(journal(site.machine).glob("*/output.*")), "the command")
    site.plugin.kill()
    assert running.exception()
    settle(site.machine)
    next(journal(site.machine).glob("*/run.*")).write_bytes(b"\0" * 100)
    site.next_operation()
    message = Hint("if the command is safe to repeat").is_raised_by(site.command, "true")
    assert "damaged record" in message
    assert site.stdout("echo again") == "again\n"


def test_a_journal_of_a_later_version_is_left_alone(site):
    old, _ = renamed(site)
    later = journal(site.machine) / "v2"
    later.mkdir()
    before, hint = leftovers(site.machine), Hint("upgrade the plugin to the version")
    for each in old:
        hint.is_raised_by(site.plugin.delete, each)
    hint.is_raised_by(site.command, f"touch {site.disk}/ran")
    assert site.plugin.read(old[0]) == old[0]
    site.next_operation()
    settle(site.machine)
    assert (read_tree(site.disk), leftovers(site.machine)) == ({"file": "text", "runs": ""}, before)
    shutil.rmtree(later)
    delete_each(site, old)
