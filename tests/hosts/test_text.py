"""Users' text stays text, and their secrets stay secret."""

import json
import os
import random
import shutil
import struct
from pathlib import Path

import pytest
from lab import PluginError, Secret, in_background, processes, wait_until
from lab.site import PASSWORD, mode, read_tree, write_tree
from lab.usage import started_by

PIECES = [
    *"'\"\\\n\r\t *?[]{}!#$%&;|<>~=:,^\x01\x7f\x81\x88é€😀\u202e\ufeff",
    *["-", "--", "-rf", "$(touch pwned)", "`touch pwned`", "'; touch pwned; '", "$nl", "%s", "\\n"],
    *["e\u0301", "..", "@LongLink"],
]


def text(rng):
    def piece():
        anything = chr(rng.choice([rng.randrange(1, 0xD800), rng.randrange(0xE000, 0x110000)]))
        return anything if rng.random() < 0.2 else rng.choice(PIECES)

    return "".join(piece() for _ in range(rng.randint(1, 6)))


def name(rng):
    found = text(rng).replace("/", "_")
    return found + "x" if found in {".", ".."} else found


def tree(rng):
    folders = ["", *(f"{name(rng)}d/" for _ in range(4))]
    folders += [f"{rng.choice(folders)}{name(rng)}e/" for _ in range(3)]
    kinds = [lambda: text(rng), lambda: text(rng), lambda: Path(name(rng)), lambda: None]
    entries = {rng.choice(folders) + name(rng): rng.choice(kinds)() for _ in range(40)}
    return entries | dict.fromkeys(["-", "-rf", "--help", "*", " ", "\n", "a\n", "\\"], "plain")


def no_command_got_through(site):
    assert not [*site.disk.rglob("pwned"), *site.machine.accounts.home().rglob("pwned")]


def test_environment_stdin_and_directory(any_site):
    site, rng = any_site, random.Random(21)
    for round_ in range(6):
        values = {f"V{number}": text(rng) for number in range(20)}
        values |= {"status": "x", "watcher": "y", "EMPTY": ""} if site.kind != "fish" else {}
        stdin = "".join(text(rng) + rng.choice(["", "\0"]) for _ in range(50))
        directory = site.disk / name(rng)
        directory.mkdir(exist_ok=True)
        command = "cat >stdin; /usr/bin/env -0"
        command = Secret(command) if round_ % 2 else command
        said = site.stdout(command, environment=values, stdin=stdin, directory=directory)
        assert {f"{name}={value}" for name, value in values.items()} <= set(said.split("\0"))
        assert (directory / "stdin").read_bytes().decode() == stdin
    no_command_got_through(site)


def test_names_paths_and_contents(any_site, source):
    site, rng = any_site, random.Random(22)
    path = site.disk / name(rng) / name(rng)
    folder = site.folder(path, source, owner="app")
    for _ in range(3):
        for gone in rng.sample(sorted(source.iterdir()), len(list(source.iterdir())) // 2):
            shutil.rmtree(gone) if gone.is_dir() and not gone.is_symlink() else gone.unlink()
        new = {
            k: v
            for k, v in tree(rng).items()
            if not (source / k).exists() and not (source / k).is_symlink()
        }
        write_tree(source, new)
        folder = site.change(folder, mode=rng.choice(["0600", "0644"]))
        assert read_tree(path) == read_tree(source) and site.plugin.read(folder) == folder

        files = sorted(each for each in path.rglob("*") if each.is_file() and not each.is_symlink())
        for number, file in enumerate(rng.sample(files, 9)):
            [lambda f: f.write_text("drift"), lambda f: f.chmod(0o666), Path.unlink][number % 3](
                file
            )
        folder = site.change(site.plugin.read(folder))
        assert read_tree(path) == read_tree(source) and 0o666 not in map(mode, files)

    made = {f"./{name(rng)}f": text(rng) + "\0" for _ in range(6)} | {"-rf": ""}
    home = site.machine.accounts.home()
    before = read_tree(home)
    files = [site.file(each, content) for each, content in made.items()]
    assert read_tree(home) == before | {k.removeprefix("./"): v for k, v in made.items()}
    no_command_got_through(site)
    for each in [folder, *files]:
        site.plugin.delete(each)
    assert read_tree(site.disk) == {} and read_tree(home) == before


def in_clear(value):
    """A resource's inputs or outputs, without what the engine encrypts."""
    match value:
        case Secret():
            return "[secret]"
        case dict():
            return {name: in_clear(each) for name, each in value.items()}
    return value


def test_no_secret_shows_in_a_process_list_a_message_or_state(any_site):
    site, gate = any_site, any_site.disk / "gate"
    site.machine.allow_sudo("app ALL=(ALL) ALL")
    # Whatever we start there notes its arguments, so that no short-lived process is missed.
    started = site.disk / "started"
    started.touch()
    started.chmod(0o666)
    tools = {"sh", "sudo", "doas", "setsid", "cat", "mv", "chown", "find", "xargs", "printf"}
    for tool in tools & {each.name for each in (site.machine.folder / "bin").iterdir()}:
        real = site.machine.folder / "real" / tool
        real.parent.mkdir(exist_ok=True)
        (site.machine.folder / "bin" / tool).rename(real)
        site.machine.install(tool, f'printf "%s\\n" "$*" >>{started}; exec {real} "$@"')
    site.machine.install(
        "app", f'cat; echo "$TOKEN" >&2; until [ -e {gate} ]; do sleep 0.1; done; exit $STATUS'
    )
    root = site.as_app(sudo=True, sudoPassword=PASSWORD)
    inputs = root | {
        "create": Secret("echo is SECRET-in-command; app; app"),
        "stdin": Secret("first line\nKEY=SECRET-in-stdin\n"),
        "environment": {"TOKEN": Secret("SECRET-in-environment"), "STATUS": "0"},
    }
    running = in_background(lambda: site.plugin.create("SshCommand", inputs))
    wait_until(lambda: "sleep 0.1" in site.processes(), "the command to start")
    here = [" ".join(processes.command_line(pid)) for pid in started_by(site.plugin)]
    seen = [site.processes(), *here]
    gate.touch()
    command = running.result()
    assert command.outputs["stdout"].value.count("SECRET") == 2
    with pytest.raises(PluginError, match="status 1") as error:
        site.change(command, environment=inputs["environment"] | {"STATUS": "1"})
    file = site.file(**root, path=site.disk / "file", content=Secret("SECRET-in-a-file"))

    digest = file.outputs["digest"].value
    state = [in_clear(part) for each in (command, file) for part in (each.inputs, each.outputs)]
    seen += [
        started.read_text(),
        str(error.value),
        site.plugin.engine.messages(),
        json.dumps(state),
    ]
    assert "/claim.files." in started.read_text() or site.kind.startswith("busybox")
    assert "[secret]" in str(error.value)
    for secret in ("SECRET", "horse", digest[:16]):
        assert not [each for each in seen if secret in each]
    assert {k for k, v in file.outputs.items() if not isinstance(v, Secret)} == {"path", "hostKeys"}


@pytest.mark.parametrize("has_default_acl", [False, True])
def test_a_file_is_never_readable_beyond_its_mode(site, source, has_default_acl):
    if has_default_acl:
        # Version 2, then all rights for the owner, the group and others. It overrides the umask.
        acl = struct.pack("<I" + "HHi" * 3, 2, 1, 7, -1, 4, 7, -1, 32, 7, -1)
        os.setxattr(site.disk, "system.posix_acl_default", acl)
    write_tree(source, {"new/key": "secret", "key": "secret"})
    seen = site.disk / "seen"
    (site.disk / "app").mkdir()
    drafts = "-name '.pulumi-ssh-*' -prune \\( -type f -o -printf '%m %u\\n' \\)"
    look = f"/usr/bin/find {site.disk}/app {drafts} -o -type f -printf '%m\\n'"
    site.machine.install("tar", f'/bin/tar "$@" && {look} >>{seen}')
    site.machine.install("mv", f'{look} >>{seen}; /bin/mv "$@" && {look} >>{seen}')
    site.folder(site.disk / "app", source, mode="0600", owner="app")
    assert set(seen.read_text().splitlines()) == {"700 root", "600"}


def test_a_secret_path_and_the_short_lines_of_a_secret_stay_hidden(site):
    file = site.file(Secret("~/Zq81/f"))
    (site.machine.accounts.home() / "Zq81/f").unlink()
    site.plugin.read(file)
    environment = {"LOGIN": Secret("kim\nhunter2\rswordf\n")}
    with pytest.raises(PluginError) as error:
        site.command('echo "$LOGIN"; false', environment=environment)
    shown = str(error.value) + site.plugin.engine.wait_for("changed on the host")
    assert not [each for each in ("Zq81", "kim", "hunter2", "swordf") if each in shown]
