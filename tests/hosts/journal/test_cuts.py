"""A command runs once, whether the link is cut, falls silent, or the plugin dies."""

import pytest
from lab import PluginError, Secret, in_background, wait_until
from lab.cutter import Cutter
from lab.hints import Hint
from lab.journal import journal, leftovers, settle
from lab.relay import Hold, Relay
from lab.site import Site, changed, read_tree, write_tree

RUN_AGAIN = Hint("if the command is safe to repeat")
NUMBERS = "".join(f"{n}\n" for n in range(1, 3001))


def test_a_command_and_its_delete_run_once_wherever_they_are_cut(app_site):
    site, cutter, log = app_site, Cutter(app_site), app_site.disk / "log"
    log.touch()
    log.chmod(0o666)
    inputs = cutter.access | {
        "create": f"echo create >>{log}; cat; sleep 0.1; seq 3000 >&2",
        "delete": f"echo delete >>{log}; sleep 0.1",
        "stdin": NUMBERS,
    }
    state = []

    def create():
        return site.plugin.create("SshCommand", inputs)

    def delete():
        site.plugin.delete(state[0])

    def ran():
        lines = log.read_text().split()
        log.write_text("")
        return lines

    creates = list(cutter.faults(lambda: state.append(create()), 6))
    deletes = list(cutter.faults(delete, 6))
    assert ran() == ["create", "delete"]
    for in_create, in_delete in zip(creates, deletes, strict=True):
        state[0], error = cutter.interrupt(create, in_create)
        assert not (error and in_create[0] == "cut"), error
        assert [state[0].outputs[name] for name in ("stdout", "stderr")] == [Secret(NUMBERS)] * 2
        assert ran() == ["create"], in_create

        # As `up --replace` does.
        old, state[0] = state[0], site.next_operation().create("SshCommand", inputs)
        site.plugin.delete(old)
        assert ran() == ["create"], in_create

        _, error = cutter.interrupt(delete, in_delete)
        assert not (error and in_delete[0] == "cut"), error
        assert (ran(), leftovers(site.machine)) == (["delete"], []), in_delete


def test_a_copy_and_its_delete_end_whole_wherever_they_are_cut(app_site, source):
    site, cutter, path = app_site, Cutter(app_site), app_site.disk / "new/app"
    inputs = cutter.access | {"path": str(path), "source": str(source)}
    state = []

    def edit():
        for each in source.glob("only-*"):
            each.unlink()
        names = ["a", "sub/b", f"only-{cutter.rng.randrange(1000, 9999)}"]
        write_tree(source, {name: cutter.rng.randbytes(2000).hex() for name in names})

    def create():
        return site.plugin.create("SshDirectory", inputs)

    def update():
        return site.plugin.update(state[0], inputs)

    def finish(error):
        return site.plugin.update(error.stored, inputs) if error.stored else create()

    def finish_with_more_edits(error):
        edit()
        return site.plugin.update(error.stored or state[0], inputs)

    edit()
    creates = list(cutter.faults(lambda: state.append(create()), 3))
    edit()
    updates = list(cutter.faults(lambda: state.insert(0, update()), 3))
    deletes = list(cutter.faults(lambda: site.plugin.delete(state[0]), 3))
    for in_create, in_update, in_delete in zip(creates, updates, deletes, strict=True):
        state[0], _ = cutter.interrupt(create, in_create, finish)
        assert read_tree(path) == read_tree(source), in_create
        edit()
        state[0], _ = cutter.interrupt(update, in_update, finish_with_more_edits)
        assert read_tree(path) == read_tree(source), in_update
        cutter.interrupt(lambda: site.plugin.delete(state[0]), in_delete)
        assert (read_tree(site.disk), leftovers(site.machine)) == ({}, []), in_delete


class Gated:
    """A command that prints, waits for its gate, prints more than the link holds, and ends."""

    def __init__(self, site, ending="echo end", **inputs):
        self.site, self.relay = site, Relay(site.lab, site.machine)
        self.log, self.gate = site.disk / "log", site.disk / "gate"
        create = (
            f"echo began >>{self.log}; echo waiting >&2; "
            f"until [ -e {self.gate} ]; do sleep 0.05; done; "
            f"/usr/bin/seq 2000000; echo ended >>{self.log}; {ending}"
        )
        connection = site.connection(host=self.relay.address)
        self.inputs = site.inputs(create=create, connection=connection, pollSeconds=0.05) | inputs

    def start(self, **changes):
        plugin = self.site.plugin
        running = in_background(lambda: plugin.create("SshCommand", self.inputs | changes))
        plugin.engine.wait_for("waiting", "INFO")
        return running

    def start_and_kill(self):
        running = self.start()
        self.site.plugin.kill()
        assert running.exception()
        self.site.next_operation()

    def assert_whole(self, resource):
        expected = "".join(f"{n}\n" for n in range(1_800_000, 2_000_001)) + "end\n"
        assert resource.outputs["stdout"] == Secret(expected[-(1 << 20) :])
        assert resource.outputs["stderr"] == Secret("waiting\n")
        self.site.plugin.engine.wait_for("the command printed 14888900 bytes", "WARNING")
        assert self.log.read_text() == "began\nended\n"


@pytest.mark.long
def test_a_link_that_falls_silent_holds_up_neither_the_command_nor_its_result(either_site):
    command = Gated(either_site)
    running = command.start()
    command.relay.go_silent()
    command.gate.touch()
    command.assert_whole(running.result())


def test_a_restart_of_sshd_that_ends_every_connection(site):
    command = Gated(site)
    running = command.start()
    command.relay.refuse()
    command.relay.cut()
    command.gate.touch()
    settle(site.machine)
    # Of 14 MB, the host has kept only the end.
    assert sum(file.stat().st_size for file in journal(site.machine).rglob("output.*")) < 11 << 20
    command.relay.forward()
    command.assert_whole(running.result())


@pytest.mark.kinds_take_turns
def test_a_host_that_stays_away_has_the_result_for_the_next_up(site):
    command = Gated(site, timeoutSeconds=1)
    running = command.start()
    command.relay.refuse()
    command.relay.cut()
    Hint("It picks this run up").is_in(str(running.exception()))
    command.relay.forward()
    site.next_operation()
    running = command.start()
    command.gate.touch()
    command.assert_whole(running.result())


def test_the_engines_death_leaves_the_command_to_the_next_up(either_site):
    site, command = either_site, Gated(either_site)
    running = command.start()
    site.next_operation()
    assert running.exception()
    running = command.start()
    command.gate.touch()
    command.assert_whole(running.result())


@pytest.mark.kinds_take_turns
def test_a_request_that_the_engine_drops_does_not_end_the_command(site):
    command = Gated(site)
    running = command.start()
    site.plugin.hang_up()
    assert running.exception()
    site.next_operation()
    running = command.start()
    command.gate.touch()
    command.assert_whole(running.result())


@pytest.mark.kinds_take_turns
def test_the_result_of_a_killed_update_is_not_that_of_a_later_create(site):
    old, gated = site.command("true"), Gated(site)
    updating = in_background(lambda: site.plugin.update(old, gated.inputs))
    site.plugin.engine.wait_for("waiting", "INFO")
    site.plugin.kill()
    assert updating.exception()
    gated.gate.touch()
    site.next_operation().delete(old)
    site.next_operation().create("SshCommand", gated.inputs)
    assert gated.log.read_text() == "began\nended\n" * 2


@pytest.mark.parametrize("has_ended", [True, False])
@pytest.mark.parametrize("is_replaced", [True, False])
@pytest.mark.kinds_take_turns
def test_a_killed_run_is_void_once_a_resource_has_left_the_stack(site, has_ended, is_replaced):
    _, first = (site.command("true", name, delete=f"true {name}") for name in ("kept", "first"))
    command = Gated(site)
    command.start_and_kill()
    if has_ended:
        command.gate.touch()
        settle(site.machine)
    if is_replaced:
        site.plugin.diff(first, first.inputs)
    site.plugin.delete(first)
    site.next_operation()
    command.gate.touch()
    site.plugin.create("SshCommand", command.inputs)
    assert command.log.read_text() == "began\nended\n" * (1 if is_replaced else 2)


def test_a_failure_that_nobody_saw_is_reported_once(site):
    command = Gated(site, f"echo broken >&2; exit $(wc -l <{site.disk}/log)")
    command.start_and_kill()
    command.gate.touch()
    for status in (2, 4):
        with pytest.raises(PluginError, match=rf"status {status}(.|\n)*stderr: broken"):
            site.next_operation().create("SshCommand", command.inputs)


def test_a_command_that_died_with_its_session_is_reported_and_then_run_again(site):
    command = Gated(site)
    running = command.start()
    site.machine.sshd.restart()
    message = RUN_AGAIN.is_in(str(running.exception()))
    assert "`create` was cut short" in message and "stderr: waiting" in message
    command.gate.touch()
    site.next_operation().create("SshCommand", command.inputs)
    assert command.log.read_text() == "began\nbegan\nended\n"


def test_an_edited_command_waits_for_its_earlier_version(either_site):
    site, command = either_site, Gated(either_site)
    command.start_and_kill()
    edited = command.inputs | {"create": f"cat {command.log}"}
    with pytest.raises(PluginError, match="an earlier run of this resource goes on"):
        site.plugin.create("SshCommand", edited, timeout=4)
    site.next_operation()
    running = in_background(lambda: site.plugin.create("SshCommand", edited))
    site.plugin.engine.wait_for("waiting for an earlier run", "INFO")
    command.gate.touch()
    assert running.result().outputs["stdout"] == Secret("began\nended\n")


@pytest.mark.parametrize("has_setsid", [True, False])
def test_ctrl_c_ends_a_command_that_was_picked_up(site, has_setsid):
    if not has_setsid:
        (site.machine.folder / "bin/setsid").unlink(missing_ok=True)
    command = Gated(site)
    command.start_and_kill()
    running = command.start()
    site.plugin.cancel()
    assert "may have run in part" in str(running.exception())
    site.plugin.close()
    settle(site.machine)
    assert "sleep" not in site.processes() and leftovers(site.machine) == []
    command.gate.touch()
    site.next_operation().create("SshCommand", command.inputs)
    assert command.log.read_text() == "began\nbegan\nended\n"


def test_a_write_that_was_held_back_never_lands_on_a_newer_one(either_site):
    site, path = either_site, either_site.disk / "file"
    relay, hold = Relay(site.lab, site.machine), Hold()
    old = site.file(path, "0", connection=site.connection(host=relay.address))
    site.next_operation()
    carried = relay.count_next()
    old = site.change(old, content="1")
    # In the end of the archive, which `tar` waits for.
    relay.cut_next_after(carried[0] - 1500, hold=hold)
    site.next_operation()
    writing = in_background(lambda: site.change(old, content="2"))
    assert hold.reached.wait(60)
    site.plugin.kill()
    assert writing.exception() and path.read_text() == "1"
    site.next_operation()
    site.change(old, content="3")
    site.plugin.close()
    hold.end(deliver=True)
    settle(site.machine)
    assert read_tree(site.disk) == {"file": "3"}


def test_a_copy_that_the_state_never_heard_of_is_not_trusted_away(site, source):
    old = site.folder(site.disk / "app", write_tree(source, {"a": "1", "b": "1"}))
    write_tree(source, {"a": "2", "stray": "2"})
    site.change(old)
    (source / "stray").unlink()
    write_tree(source, {"a": "1", "b": "3"})
    site.next_operation()
    site.change(old)
    assert read_tree(site.disk / "app") == {"a": "1", "b": "3"}


@pytest.mark.kinds_take_turns
def test_a_receipt_that_the_link_lost_is_sent_again(site):
    relay, log = Relay(site.lab, site.machine), site.disk / "log"
    inputs = site.inputs(create=f"echo ran >>{log}", connection=site.connection(host=relay.address))
    carried = relay.count_next()
    site.plugin.create("SshCommand", inputs)
    wait_until(lambda: not list(journal(site.machine).glob("*/run.*")), "the receipt")
    for missing in (150, 300, 450):
        site.next_operation()
        relay.cut_next_after(carried[0] - missing)
        site.plugin.create("SshCommand", inputs)
    site.plugin.close()
    settle(site.machine)
    assert (log.read_text(), leftovers(site.machine)) == ("ran\n" * 4, [])


def test_a_receipt_that_cannot_be_sent_is_named(site):
    relay, gate = Relay(site.lab, site.machine), site.disk / "gate"
    # Without it the receipt needs a shell of its own.
    (site.machine.folder / "bin/setsid").unlink(missing_ok=True)
    inputs = site.inputs(
        create=f"echo waiting >&2; until [ -e {gate} ]; do sleep 0.05; done",
        connection=site.connection(host=relay.address),
    )
    running = in_background(lambda: site.plugin.create("SshCommand", inputs))
    site.plugin.engine.wait_for("waiting", "INFO")
    shell = site.machine.folder / "bin/sh"
    shell.rename(site.disk / "sh")
    gate.touch()
    running.result()
    Hint("if the next `up --replace` of this command").is_in(
        site.plugin.engine.wait_for("could not be told", "WARNING")
    )
    (site.disk / "sh").rename(shell)
    site.next_operation().create("SshCommand", inputs)
    assert "waiting" in site.next_operation().create("SshCommand", inputs).outputs["stderr"].value


@pytest.mark.parametrize("kind", ["gnu-sh", "gnu-bash", "busybox-dropbear"])
def test_stdin_arrives_whole_as_data(lab, kind):
    site = Site(lab, kind)
    for text in ("\0" * 12_000, "INSERT INTO t VALUES ('it''s', '$(id)');\n" * 30_000):
        site.command(f"cat >{site.disk}/stdin", stdin=text)
        assert (site.disk / "stdin").read_text() == text


@pytest.mark.parametrize("kind", ["gnu-sh", "gnu-bash", "busybox-dropbear"])
def test_a_command_at_every_limit_at_once(lab, kind):
    site = Site(lab, kind)
    environment = {f"V{n}": "'" * 130_000 for n in range(8)}
    command = 'wc -c; echo "${#V0} ${#V7}" # '.ljust((128 << 10) - 1, "'")
    printed = site.stdout(command, environment=environment, stdin="'" * (16 << 20))
    assert printed.split() == [str(16 << 20), "130000", "130000"]


def test_stdin_is_never_taken_for_a_script(site):
    inputs = {"create": "cat", "stdin": f"touch {site.disk}/ran\n" * 1000}
    head = site.machine.folder / "bin/head"
    head.rename(site.lab.root / "head")
    Hint("check that the host has `head -c`").is_raised_by(site.command, **inputs)
    (site.lab.root / "head").rename(head)
    assert site.stdout(**inputs) == inputs["stdin"]
    assert read_tree(site.disk) == {}


def test_a_background_process_that_holds_the_output_is_named(either_site):
    site = either_site
    old = site.command("true")
    holding = changed(old, create="cd / && sleep 1234 >/dev/null 2>&1 && true &")
    running = in_background(lambda: site.plugin.update(old, holding))
    site.plugin.engine.wait_for("a background process still holds its output", "INFO")
    site.plugin.kill()
    assert running.exception()
    mended = "(cd / && exec sleep 1234) >/dev/null 2>&1 &"
    site.next_operation().update(old, changed(old, create=mended))


def test_output_that_ends_with_a_full_round_of_dd_is_kept(either_site):
    site, lines = either_site, "".join(f"{n}\n" for n in range(1, 65))
    create = "echo waiting >&2; for n in $(seq 64); do sleep 0.08; echo $n; done"
    running = in_background(lambda: site.stdout(create))
    site.plugin.engine.wait_for("waiting", "INFO")
    site.plugin.kill()
    assert running.exception()
    settle(site.machine)
    site.next_operation()
    assert site.stdout(create) == lines
    assert "picking up" in site.plugin.engine.messages()
