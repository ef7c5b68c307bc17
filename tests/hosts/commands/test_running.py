"""When a command runs, and what becomes of its output."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import UNKNOWN, PluginError, Secret, in_background, wait_until
from lab.hints import Hint
from lab.plugin import Resource
from lab.site import Site, changed, read_tree, write_tree

MIB = 1 << 20
NOT_YET = dict.fromkeys(["stdout", "stderr"], Secret(UNKNOWN))


@pytest.fixture
def logged(site):
    """A command whose three forms each leave their name, and a function that takes those names."""
    log = site.disk / "log"
    forms = {name: f"echo {name} | tee -a {log}" for name in ("create", "update", "delete")}
    resource = site.command(**forms, machine="vm-1", triggers=[1])

    def take():
        names = log.read_text().split()
        log.write_text("")
        return names

    assert take() == ["create"]
    log.chmod(0o666)
    site.next_operation()
    return resource, take


@pytest.mark.kinds_take_turns
def test_what_runs_update_and_what_runs_nothing(site, logged):
    old, take = logged
    for name, value in {
        "create": "true",
        "update": old.inputs["update"] + " ",
        "environment": {"A": "1"},
        "stdin": "x",
        "directory": "/",
        "sudo": True,
        "triggers": [2],
    }.items():
        assert (
            site.plugin.update(old, changed(old, **{name: value}), preview=True).outputs == NOT_YET
        )
        assert site.change(old, **{name: value}).outputs["stdout"] == Secret("update\n")
        assert take() == ["update"], name
    site.change(old, update=None)
    assert take() == ["create"]

    site.next_operation()
    connections = site.machine.sshd.connections()
    for name, value in {
        "delete": "false",
        "reboot": "always",
        "timeoutSeconds": 5,
        "sudoPassword": "new",
        "machine": None,
        "sudo": False,
        "environment": {},
        "create": Secret(old.inputs["create"]),
    }.items():
        preview = site.plugin.update(old, changed(old, **{name: value}), preview=True)
        assert preview.outputs["stdout"] == Secret("create\n")
        assert site.change(old, **{name: value}).outputs == old.outputs
    assert site.plugin.read(old) == old
    assert (take(), site.machine.sshd.connections()) == ([], connections)
    site.plugin.delete(old)
    assert take() == ["delete"]


@pytest.mark.kinds_take_turns
def test_delete_does_not_undo_a_replacement_or_a_new_name(lab, site, logged):
    old, take = logged
    elsewhere = {"connection": Site(lab).connection(), "machine": "vm-2"}
    for name, changes, expected in [
        ("it", {"stdin": "new"}, ["create"]),
        ("renamed", {"triggers": None}, ["create"]),
        ("renamed", {"sudo": False, "directory": ""}, ["create"]),
        ("renamed", {"create": old.inputs["create"] + " # edited"}, ["create"]),
        ("another", {"stdin": "new"}, ["create", "delete"]),
        ("another", {"connection": site.connection(user="app")}, ["create", "delete"]),
        ("another", elsewhere, ["create", "delete"]),
    ]:
        new = site.next_operation().create("SshCommand", changed(old, **changes), name=name)
        site.plugin.delete(old)
        assert take() == expected, name
        site.next_operation().delete(new)
        assert take() == ["delete"], name


@pytest.mark.kinds_take_turns
def test_going_back_after_a_failed_update_runs_the_old_command(site):
    old = site.command("echo one >version")
    with pytest.raises(PluginError, match="status 1") as error:
        site.change(old, create="echo two >version; false")
    stored = site.next_operation().read(error.value.stored)
    assert site.plugin.diff(stored, old.inputs).diffs == ["create"]
    assert site.plugin.update(stored, old.inputs) == old
    assert (site.machine.accounts.home() / "version").read_text() == "one\n"


@pytest.mark.kinds_take_turns
def test_the_ways_out_of_a_delete_that_fails(site):
    hint = Hint("`delete` runs as it is in state")
    old = site.command("true", delete="rm absent", directory=site.disk)
    assert hint.is_raised_by(site.plugin.delete, old).endswith("ssh:index:SshCommand::it")
    site.plugin.delete(site.change(old, delete="rm -f absent"))
    site.disk.rmdir()
    assert "`directory` names" in hint.is_raised_by(site.next_operation().delete, old)
    (site.disk / "absent").mkdir(parents=True)
    site.plugin.delete(site.change(old, delete="rmdir absent"))


@pytest.mark.kinds_take_turns
def test_a_preview_dials_nothing(site):
    inputs = site.inputs(create=UNKNOWN, environment={"A": UNKNOWN})
    for each in (inputs, site.inputs(create="true")):
        assert site.plugin.create("SshCommand", each, preview=True).outputs == NOT_YET
    assert site.machine.sshd.connections() == 0


@pytest.mark.kinds_take_turns
def test_an_import_runs_nothing_until_the_next_change(site):
    imported = site.plugin.read(Resource("SshCommand", "done", {}, {}))
    log = site.disk / "log"
    adopted = site.plugin.update(imported, site.inputs(create=f"echo ran >>{log}", machine="a"))
    assert adopted.outputs["stdout"] == Secret("") and not log.exists()
    site.change(adopted, machine="b")
    assert log.read_text() == "ran\n"


def test_output_shows_while_the_command_runs(either_site):
    site, gate = either_site, either_site.disk / "gate"
    command = f"seq 200000; echo waiting >&2; until [ -e {gate} ]; do sleep 0.1; done; echo done"
    running = in_background(lambda: site.stdout(command, logging="stdoutAndStderr"))
    site.plugin.engine.wait_for("waiting", "INFO")
    site.plugin.engine.wait_for("200000", "INFO")
    gate.touch()
    assert running.result().endswith("200000\ndone\n")
    lines = [each for each in site.plugin.engine.entries if each.severity == "INFO"]
    assert all(each.ephemeral for each in lines) and lines[-1].message == "done"
    assert len(lines) < 10_000


def test_output_beyond_the_limit_keeps_its_end(either_site):
    site = either_site
    whole = site.command(f"yes | head -c {MIB}; yes e | head -c {MIB} >&2").outputs
    assert (whole["stdout"], whole["stderr"]) == (
        Secret("y\n" * (MIB // 2)),
        Secret("e\n" * (MIB // 2)),
    )
    assert not site.plugin.engine.messages("WARNING")

    flood = f"yes é | head -c {30 * MIB}; printf 'the end\\377'"
    kept = site.stdout(flood)
    assert kept.endswith("é\nthe end\ufffd") and MIB - 3 <= len(kept.encode()) - 2 <= MIB
    assert "\ufffd" not in kept[:-1]
    Hint("to keep all of it, redirect it").is_in(site.plugin.engine.wait_for("1 MiB", "WARNING"))
    site.command(f"({flood}) >{site.disk}/all")
    assert (site.disk / "all").stat().st_size == 30 * MIB + 8


def test_what_a_login_script_prints_is_no_part_of_a_file_transfer(lab, source):
    site = Site(lab, "gnu-bash")
    rc = "echo Welcome; echo tty? >&2; greet() { echo hello; }"
    (site.machine.accounts.home() / ".bashrc").write_text(rc)
    assert site.stdout("greet") == site.machine.ssh("greet").stdout == "Welcome\nhello\n"
    site.folder(site.disk, write_tree(source, {"a": "b"}))
    assert read_tree(site.disk) == {"a": "b"}


@pytest.mark.not_on("openwrt", reason="without setsid, `kill 0` ends Dropbear's connection")
def test_a_command_cannot_upset_the_next_one(either_site):
    site = either_site
    for command in ("cd /; umask 777; export A=1", "exec <&- >&- 2>&-", "cat <&3 || true"):
        site.command(command)
    site.command("true", stdin="unread\n" * 100_000)
    for command in ("kill 0", "kill -9 0", "kill -9 $$", "echo 'unclosed", "no-such-program"):
        with pytest.raises(PluginError, match="`create` exited with status"):
            site.command(command)
    probe = 'pwd; umask; echo "[$A]"; grep SigIgn /proc/self/status; ls /proc/self/fd'
    assert site.stdout(probe) == site.machine.ssh(probe).stdout


def test_a_large_input_arrives_whole(either_site):
    text = "it's é\n" * (2 * MIB)
    assert either_site.stdout("wc -c", stdin=text).strip() == str(16 * MIB)


def test_a_host_without_setsid(site):
    (site.machine.folder / "bin/setsid").unlink(missing_ok=True)
    site.command("sleep 4321 >/dev/null 2>&1 &")
    inputs = site.inputs(create="sleep 1234; true")
    with pytest.raises(PluginError, match="timed out"):
        site.plugin.create("SshCommand", inputs, timeout=5)
    wait_until(lambda: "sleep 1234" not in site.processes(), "the command to end")
    assert "sleep 4321" in site.processes() and site.machine.sshd.logins() == 1


@pytest.mark.parametrize(("sessions", "logins"), [(10, 1), (3, 2), (1, 6)])
@pytest.mark.kinds_take_turns
def test_more_logins_only_when_max_sessions_demands_them(either_site, sessions, logins):
    site = either_site
    if site.kind == "gnu-sh":
        site.machine.sshd.reconfigure(f"MaxSessions {sessions}")
    meet = f"touch {site.disk}/$N; until [ $(ls {site.disk} | wc -l) = 6 ]; do sleep 0.1; done"
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: site.command(meet, str(n), environment={"N": str(n)}), range(6)))
    assert site.machine.sshd.logins() == (logins if site.kind == "gnu-sh" else 1)


@pytest.mark.kinds_take_turns
def test_the_command_after_a_change_of_groups_has_them(site):
    asked, done = site.disk / "asked", site.disk / "done"
    join = f"touch {asked}; until [ -e {done} ]; do sleep 0.1; done"
    joining = in_background(lambda: site.command(**site.as_app(create=join)))
    wait_until(asked.exists, "the command to start")
    site.machine.accounts.join_docker_group("app")
    done.touch()
    joining.result()
    assert site.stdout(**site.as_app(create="id -Gn")) == "app docker\n"


def test_a_missing_directory_is_named_before_anything_runs(site):
    inputs = {"directory": "~/not yet"}
    hint = Hint("make the folder first")
    assert "`directory` names ~/not yet" in hint.is_raised_by(site.command, "pwd", **inputs)
    site.command("mkdir 'not yet'")
    assert site.stdout("pwd", **inputs) == f"{site.machine.accounts.home()}/not yet\n"


def test_a_host_without_sh_runs_plain_commands(either_site):
    site = either_site
    # The account's shell then fails on `sh`, as cmd.exe does.
    (site.machine.folder / "bin/sh").unlink()
    done = site.command("cat; seq 20000 >&2", stdin="fed")
    assert done.outputs["stdout"] == Secret("fed")
    assert done.outputs["stderr"].value.split() == [str(n + 1) for n in range(20000)]
    with pytest.raises(PluginError, match="exited with status 3"):
        site.command("exit 3")

    hint = Hint("log in as a user with an ordinary shell")
    for name, value in {
        "sudo": True,
        "environment": {"A": "1"},
        "directory": "/",
        "reboot": "always",
    }.items():
        assert f"`{name}` needs a POSIX `sh`" in hint.is_raised_by(
            site.command, "true", **{name: value}
        )
    hint.is_raised_by(site.command, Secret("true"))
    hint.is_raised_by(site.file, site.disk / "file")
    (site.machine.folder / "bin/sh").symlink_to("/bin/sh")
    site.file(site.disk / "file")


@pytest.mark.long
@pytest.mark.parametrize("kind", ["gnu-bash", "fish", "tcsh"])
def test_a_login_script_that_changes_folder_moves_neither_directory_nor_home(lab, kind):
    site = Site(lab, kind)
    home = site.machine.accounts.home()
    (home / ".config/fish").mkdir(parents=True)
    for name in (".bashrc", ".tcshrc", ".config/fish/config.fish"):
        with (home / name).open("a") as script:
            script.write("cd /opt\n")
    for command in ("pwd", Secret("pwd")):
        assert site.stdout(command, directory=site.disk) == f"{site.disk}\n"
    assert site.stdout("pwd") == site.machine.ssh("pwd").stdout == "/opt\n"
    site.file("~/file")
    assert (home / "file").exists()


def test_variables_that_bash_keeps_to_itself(lab):
    said = Site(lab, "gnu-bash").stdout("env", environment={"UID": "1000", "GID": "1001"})
    assert {"UID=1000", "GID=1001"} <= set(said.split())


@pytest.mark.parametrize("kind", ["gnu-sh", "gnu-bash", "busybox-dropbear"])
def test_a_command_that_tidies_up_its_process_group_keeps_its_status(lab, kind):
    site = Site(lab, kind)
    done = site.command("""trap 'trap "" TERM; kill 0' EXIT; echo done""").outputs
    assert (done["stdout"], done["stderr"]) == (Secret("done\n"), Secret(""))
    assert site.stdout("echo next") == "next\n"
