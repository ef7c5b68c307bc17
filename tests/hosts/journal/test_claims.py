"""What an old resource's delete spares, case by case."""

import base64
import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import UNKNOWN, in_background, wait_until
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


@pytest.mark.kinds_take_turns
def test_a_new_path_is_a_replacement_unless_nothing_would_move(site):
    old = site.file("~/conf")
    for changes, options, replaces in [
        ({"path": "/conf"}, {}, ["path"]),
        ({"path": "./conf"}, {}, []),
        ({"path": site.machine.accounts.home() / "conf"}, {}, []),
        ({"content": "new"}, {}, []),
        ({"path": UNKNOWN}, {}, []),
        ({"path": "/conf"}, {"ignoreChanges": ["content"]}, ["path"]),
    ]:
        diff = site.plugin.diff(old, changed(old, **changes), **options)
        assert diff.replaces == replaces, changes


def test_a_file_moves_into_a_folder_of_its_name(site):
    file = site.file(site.disk / "conf")
    inputs = changed(file, path=site.disk / "conf/main")
    assert site.plugin.diff(file, inputs).replaces
    Hint("set the option `deleteBeforeReplace`").is_raised_by(site.plugin.create, "SshFile", inputs)
    site.plugin.delete(file)
    site.plugin.create("SshFile", inputs)
    assert read_tree(site.disk) == {"conf/main": "text"}


@pytest.mark.parametrize("deletes_first", [False, True])
@pytest.mark.kinds_take_turns
def test_ignored_content_stays_if_the_new_path_leads_to_the_old_place(site, deletes_first):
    old = site.file(site.disk / "seed")
    (site.disk / "seed").write_text("edited")
    (alias := site.lab.folder("alias") / "disk").symlink_to(site.disk)
    inputs = changed(old, path=alias / "seed")
    assert site.next_operation().diff(old, inputs, ignoreChanges=["content"]).replaces
    if deletes_first:
        site.plugin.delete(old)
    new = site.plugin.create("SshFile", inputs)
    if not deletes_first:
        site.plugin.delete(old)
    assert read_tree(site.disk) == {"seed": "text" if deletes_first else "edited"}
    site.next_operation().delete(new)
    assert read_tree(site.disk) == {}


@pytest.mark.parametrize("user", ["app", "root"])
def test_a_claim_moves_with_sudo(site, user):
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    connection = site.connection(user=user)
    made = [
        site.file(site.disk / "file", connection=connection),
        service(site, "it", connection=connection),
    ]
    for sudo in (True, False, True):
        made = [site.change(each, sudo=sudo) for each in made]
        site.next_operation()
        settle(site.machine)
        claims = [each for each in leftovers(site.machine) if each.name.startswith("claim.")]
        holder = journal(site.machine, "root" if sudo else user)
        assert [each.parent.parent for each in claims] == [holder] * 2
    for each in made:
        site.plugin.delete(each)
    site.plugin.close()
    settle(site.machine)
    assert (read_tree(site.disk), leftovers(site.machine)) == ({}, [])


def test_a_delete_names_the_claim_of_a_resource_that_it_has_not_seen(site):
    site.file(site.disk / "file", name="retained")
    file = site.file(site.disk / "file")
    site.next_operation().delete(file)
    (claim,) = journal(site.machine).glob("*/claim.*")
    assert claim.name in site.plugin.engine.wait_for("another resource holds them", "INFO")


@pytest.mark.parametrize("order", ["old first", "new first", "at once"])
def test_the_two_instances_of_a_replaced_command_share_one_delete(site, order):
    log = site.disk / "log"
    both = [site.command("true", delete=f"echo delete >>{log}; sleep 0.2") for _ in range(2)]
    with ThreadPoolExecutor(2 if order == "at once" else 1) as pool:
        list(pool.map(site.next_operation().delete, both[:: -1 if order == "new first" else 1]))
    site.plugin.close()
    settle(site.machine)
    assert (log.read_text(), leftovers(site.machine)) == ("delete\n", [])


@pytest.mark.kinds_take_turns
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
    real = (tools / "tar").rename(site.lab.folder("tools") / "tar")
    waiting = f"! mkdir {gate}/taken 2>/dev/null || until [ -e {gate}/open ]; do sleep 0.05; done"
    site.machine.install("tar", f'{real} "$@"; {waiting}')
    copying = in_background(lambda: site.folder(site.disk / "app", source))
    wait_until((gate / "taken").exists, "the folder's draft")
    file = site.file(site.disk / "alias/sub/b")
    (gate / "open").touch()
    folder = copying.result()
    assert read_tree(site.disk / "app") == {"sub/a": "1", "sub/b": "text"}
    for each in (file, folder):
        site.next_operation().delete(each)
    assert read_tree(site.disk / "app") == {}


@pytest.mark.kinds_take_turns
def test_a_copy_that_is_always_overtaken_gives_up(site):
    site.machine.install("wc", '/usr/bin/wc "$@"; rm /var/lib/pulumi-ssh/v1/shell.*')
    Hint("run Pulumi again when they have finished").is_raised_by(site.file, site.disk / "file")
    assert read_tree(site.disk) == {}
    site.machine.install("wc", '/usr/bin/wc "$@"')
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
