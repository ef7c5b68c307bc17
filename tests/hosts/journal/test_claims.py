"""What an old resource's delete spares, case by case."""

import base64
import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import in_background, wait_until
from lab.hints import Hint
from lab.images import KIND, Shipping, docker_machine, images_on, output_of
from lab.journal import journal, leftovers, settle
from lab.site import Site, changed, read_tree, write_tree


def service(site, name, flag="", **inputs):
    runs = site.disk / "runs"
    return site.command(f"touch {runs} # {flag}", name, delete=f"rm -f {runs}", **inputs)


def test_a_renamed_and_edited_command_keeps_its_work_in_any_later_operation(site):
    old = service(site, "old")
    site.next_operation()
    new = service(site, "new", "--flag")
    site.next_operation().delete(old)
    site.plugin.engine.wait_for("it would undo the work of new", "INFO")
    assert read_tree(site.disk) == {"runs": ""}
    site.next_operation().delete(new)
    assert read_tree(site.disk) == {}


def test_two_commands_of_one_program_each_run_a_delete_that_they_share(site):
    log = site.disk / "log"
    one, _ = (site.command(f"echo {n}", n, delete=f"echo reload >>{log}") for n in "ab")
    site.next_operation().delete(one)
    assert log.read_text() == "reload\n"


def test_a_command_whose_delete_was_removed_leaves_no_claim(site):
    old = site.change(service(site, "it"), delete=None)
    site.next_operation().delete(old)
    site.plugin.close()
    settle(site.machine)
    assert (read_tree(site.disk), leftovers(site.machine)) == ({"runs": ""}, [])


def test_a_rename_that_also_changes_the_user_keeps_the_file(site):
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    old = site.file(**site.as_app(path=site.disk / "file"))
    site.next_operation().create("SshFile", changed(old, sudo=True), name="renamed")
    site.plugin.delete(old)
    assert read_tree(site.disk) == {"file": "text"}


def test_a_new_path_is_a_replacement_unless_nothing_would_move(site):
    old = site.file("~/conf")
    for changes, options, replaces in [
        ({"path": "/conf"}, {}, ["path"]),
        ({"path": "./conf"}, {}, []),
        ({"path": site.machine.accounts.home() / "conf"}, {}, []),
        ({"content": "new"}, {}, []),
        ({"path": "/conf"}, {"ignoreChanges": ["content"]}, []),
    ]:
        diff = site.plugin.diff(old, changed(old, **changes), **options)
        assert diff.replaces == replaces, changes


def test_the_old_path_is_deleted_with_a_key_that_came_with_the_new_one(lab, site):
    old, key = site.file(site.disk / "1"), lab.new_key()
    site.machine.accounts.authorize(key)
    inputs = changed(old, path=site.disk / "2", connection=site.connection(privateKey=key.private))
    assert site.next_operation().diff(old, inputs).replaces
    site.plugin.create("SshFile", inputs)
    site.plugin.delete(old)
    assert read_tree(site.disk) == {"2": "text"}


def test_a_folder_and_a_file_in_it_by_way_of_a_symlink(site, source):
    write_tree(source, {"sub/a": "1"})
    (site.disk / "app").mkdir()
    (site.disk / "alias").symlink_to("app")
    gate, tools = site.lab.folder("gate"), site.machine.folder / "bin"
    (tools / "tar").rename(tools / "real-tar")
    waiting = f"! mkdir {gate}/taken 2>/dev/null || until [ -e {gate}/open ]; do sleep 0.05; done"
    site.machine.install("tar", f'real-tar "$@"; {waiting}')
    copying = in_background(lambda: site.folder(site.disk / "app", source))
    wait_until((gate / "taken").exists, "the folder's draft")
    file = site.file(site.disk / "alias/sub/b")
    (gate / "open").touch()
    folder = copying.result()
    assert read_tree(site.disk / "app") == {"sub/a": "1", "sub/b": "text"}
    for each in (file, folder):
        site.next_operation().delete(each)
    assert read_tree(site.disk / "app") == {}


def test_a_copy_that_is_always_overtaken_gives_up(site):
    tools = site.machine.folder / "bin"
    (tools / "tar").rename(tools / "real-tar")
    site.machine.install("tar", 'real-tar "$@"; rm /var/lib/pulumi-ssh/v1/shell.*')
    Hint("run Pulumi again when they have finished").is_raised_by(site.file, site.disk / "file")
    assert read_tree(site.disk) == {}
    (tools / "real-tar").rename(tools / "tar")
    site.file(site.disk / "file")


def test_a_note_of_the_second_release_is_taken_over(site):
    path = write_tree(site.disk, {"file": "made by the old name"}) / "file"
    file = site.file(path)
    (claim,) = journal(site.machine).glob("*/claim.*")
    site.plugin.close()
    settle(site.machine)
    claim.unlink()
    (site.machine.accounts.home() / f".pulumi-ssh-{token_of(file)}").write_text(f"{path}\0")
    renamed = site.next_operation().create("SshFile", file.inputs, name="renamed")
    site.plugin.delete(file)
    assert path.exists()
    site.next_operation().delete(renamed)
    site.plugin.close()
    settle(site.machine)
    assert (read_tree(site.disk), leftovers(site.machine)) == ({}, [])


def token_of(resource):
    packed = base64.b64decode(resource.outputs["__files"].partition(":")[2] + "==")
    return json.loads(zlib.decompress(packed, wbits=-15).partition(b"\n")[0])["token"]


@pytest.mark.parametrize("kind", ["gnu-sh", "gnu-bash", "busybox-dropbear"])
@pytest.mark.scenario
def test_ten_thousand_folders(lab, source, kind):
    site = Site(lab, kind)
    tree = {f"{n // 100}/{n % 100}/file": "" for n in range(10_000)}
    folder = site.folder(site.disk / "app", write_tree(source, tree))
    site.next_operation().delete(folder)
    assert read_tree(site.disk) == {}


@pytest.fixture
def shipping(lab):
    shipping = Shipping(lab, docker_machine(lab, sshd=False).docker, docker_machine(lab))
    for version in ("one", "two"):
        shipping.build(version, f"{version}:dev")
    return shipping


def test_two_images_swap_names(shipping):
    images, docker = ["one:dev", "two:dev"], shipping.host.docker
    state = [
        shipping.plugin.create(KIND, shipping.inputs(image=image, name=f"{name}:1"), name=name)
        for name, image in zip("ab", images, strict=True)
    ]
    for _ in range(4):
        images.reverse()
        plugin = shipping.next_operation()
        inputs = [old.inputs | {"image": image} for old, image in zip(state, images, strict=True)]
        with ThreadPoolExecutor(2) as pool:
            state = list(pool.map(plugin.update, state, inputs))
        assert [f"{output_of(docker, name)}:dev" for name in ("a:1", "b:1")] == images
        assert images_on(docker) == ["a:1", "b:1"]


def test_a_stack_that_holds_the_names_of_images_for_too_long(lab, shipping):
    host, gate = shipping.host, lab.folder("gate")
    # The `sh` of BusyBox would use its own `mv`.
    (host.folder / "bin/sh").unlink()
    (host.folder / "bin/sh").symlink_to("/bin/dash")
    host.install(
        "mv", f'touch {gate}/held; until [ -e {gate}/open ]; do sleep 0.05; done; /bin/mv "$@"'
    )
    other, inputs = shipping.plugin, shipping.inputs(image="one:dev", timeoutSeconds=3)
    holding = in_background(lambda: other.create(KIND, inputs, name="other/it"))
    wait_until((gate / "held").exists, "the other stack")
    plugin = lab.plugin(environment=shipping.environment)
    Hint("run Pulumi again when that has finished").is_raised_by(plugin.create, KIND, inputs)
    (gate / "open").touch()
    holding.result()
    plugin.delete(plugin.create(KIND, inputs))
    assert images_on(host.docker) == ["one:dev"]
