"""What commands and files need from the engine. programs/remote/index.js lists the settings."""

import os
import time

import pytest
from lab import wait_until
from lab.journal import leftovers, settle
from lab.site import read_tree, write_tree

pytestmark = pytest.mark.cli

PLANS = {"PULUMI_EXPERIMENTAL": "true"}
TREE = {"a.txt": "a", "sub/b.txt": "b"}


@pytest.fixture
def disk(lab):
    """A folder that the test and every machine see at the same path."""
    return lab.folder("disk")


def stack_on(lab, machine, **resources):
    stack = lab.stack("tests/programs/remote")
    stack.settings = {"connection": machine.connection(), "resources": resources}
    write_tree(stack.project / "site", TREE)
    return stack


def stack_in(lab, cloud, **resources):
    """Each new VM has a folder of its own at /opt, which `opt` finds."""

    def boot(machine):
        opt(machine).mkdir()
        machine.sandbox.run("mount", "--bind", opt(machine), "/opt")
        machine.sshd.start()

    cloud.boot = boot
    stack = lab.stack("tests/programs/remote", cloud)
    stack.settings = {
        "vm": {"publicKey": lab.key.public, "image": 1},
        "connection": {"privateKey": lab.key.private},
        "resources": resources,
    }
    write_tree(stack.project / "site", TREE)
    return stack


def opt(machine):
    return machine.folder / "opt"


def command(create, **inputs):
    return {"type": "SshCommand", "create": create, **inputs}


def noting_command(log, **inputs):
    """Each of its three commands prints its own name, and adds that to the file."""
    texts = {name: f"echo {name} | tee -a {log}" for name in ("create", "update", "delete")}
    return command(**texts | inputs)


def file(path, **inputs):
    return {"type": "SshFile", "path": str(path), **(inputs or {"content": "text"})}


def directory(path, source="site", **inputs):
    return {"type": "SshDirectory", "path": str(path), "source": source, **inputs}


def below(folder, tree):
    return {f"{folder}/{name}": entry for name, entry in tree.items()}


def inodes(top):
    return {path: path.stat().st_ino for path in top.rglob("*")}


def journal_of(machine):
    settle(machine)
    return leftovers(machine)


def up(stack, *flags, **options):
    return stack.run("up", "--skip-preview", *flags, **options)


def up_by_saved_plan(stack):
    """Returns the preview."""
    preview = stack.run("preview", "--save-plan", "plan.json", environment=PLANS)
    up(stack, "--plan", "plan.json", environment=PLANS)
    return preview


def test_an_imported_command_counts_as_having_run(lab, cloud):
    setup = noting_command("/opt/log", options={"import": "any text"})
    stack = stack_in(lab, cloud)
    up(stack)
    vm = cloud.vm()

    stack.settings["resources"] = {"setup": setup}
    assert ("import", "setup") in stack.run("up").changes()
    assert (read_tree(opt(vm)), vm.sshd.logins(), stack.outputs()["setup"]) == ({}, 1, "")

    assert up(stack).changes() == set()
    del setup["options"]
    assert up(stack).changes() == set()
    assert (read_tree(opt(vm)), vm.sshd.logins()) == ({}, 1)

    setup["triggers"] = [1]
    up(stack)
    assert (read_tree(opt(vm)), stack.outputs()["setup"]) == ({"log": "update\n"}, "update\n")

    stack.settings["vm"]["image"] = 2
    up(stack)
    assert read_tree(opt(cloud.vm())) == {"log": "create\n"}
    assert read_tree(opt(vm)) == {"log": "update\n"}


def test_a_command_that_keeps_its_import_option_runs_on_a_change_and_a_new_vm(lab, cloud):
    setup = noting_command("/opt/log", options={"import": "any text"})
    stack = stack_in(lab, cloud, setup=setup)
    up(stack)
    assert read_tree(opt(cloud.vm())) == {}

    setup["triggers"] = [1]
    up(stack)
    assert read_tree(opt(cloud.vm())) == {"log": "update\n"}

    stack.settings["vm"]["image"] = 2
    stack.run("up")
    assert read_tree(opt(cloud.vm())) == {"log": "create\n"}


def test_an_import_whose_login_failed_still_runs_nothing(lab, machine, disk):
    setup = noting_command(disk / "log", timeoutSeconds=0, options={"import": "any text"})
    stack = stack_on(lab, machine, setup=setup)
    machine.sshd.stop()
    assert "connection refused" in up(stack, fails=True).output

    machine.sshd.start()
    up(stack)
    assert (read_tree(disk), machine.sshd.logins()) == ({}, 1)


def test_both_ways_to_drop_an_old_resource_spare_its_delete(lab, machine, disk):
    """An SshCommand stands for pulumi-command's resource, since these are the engine's doing."""
    retained, forgotten = noting_command(disk / "log"), noting_command(disk / "log")
    stack = stack_on(lab, machine, retained=retained, forgotten=forgotten)
    up(stack)
    retained["options"] = {"retainOnDelete": True}
    up(stack)
    stack.run("state", "delete", "--yes", stack.urn("ssh:index:SshCommand", "forgotten"))

    stack.settings["resources"] = {"new": noting_command(disk / "log", options={"import": "moved"})}
    up(stack)
    assert stack.names("ssh:") == ["new"]
    assert read_tree(disk) == {"log": "create\ncreate\n"}

    stack.run("destroy", "--skip-preview")
    assert read_tree(disk) == {"log": "create\ncreate\ndelete\n"}


def test_renamed_resources_keep_their_files_until_destroy(lab, machine, disk):
    env, site = file(disk / "etc/env"), directory(disk / "www/site")
    stack = stack_on(lab, machine, env=env, site=site)
    up(stack)
    before = inodes(disk)

    stack.settings["resources"] = {"env2": env, "site2": site}
    assert stack.run("up").changes("ssh:") == {
        *(("create", name) for name in ("env2", "site2")),
        *(("delete", name) for name in ("env", "site")),
    }
    assert read_tree(disk) == {"etc/env": "text"} | below("www/site", TREE)
    assert inodes(disk) == before

    stack.run("destroy", "--skip-preview")
    assert (read_tree(disk), journal_of(machine)) == ({}, [])


def test_replaced_resources_keep_their_files_until_destroy(lab, machine, disk):
    log = lab.folder("log") / "log"
    resources = {"env": file(disk / "etc/env"), "site": directory(disk / "site")}
    stack = stack_on(lab, machine, setup=noting_command(log), **resources)
    up(stack)

    flags = [f"--replace={urn}" for urn in stack.ids("ssh:")]
    replaced = {name for step, name in stack.run("up", *flags).changes() if step == "replace"}
    assert replaced == {"env", "site", "setup"}
    assert read_tree(disk) == {"etc/env": "text"} | below("site", TREE)
    assert log.read_text().split() == ["create", "create"]

    stack.run("destroy", "--skip-preview")
    assert log.read_text().split() == ["create", "create", "delete"]
    assert (read_tree(disk), journal_of(machine)) == ({}, [])


def test_a_saved_plan_holds_for_a_source_that_is_made_later_and_for_a_new_key(lab, cloud):
    stack = stack_in(lab, cloud)
    built, later = stack.project / "built", {"dependsOn": ["build"]}
    stack.settings["generatedKey"] = lab.key.private
    stack.settings["resources"] = {
        "build": command(f"mkdir {built} && echo page >{built}/index && echo ran >>/opt/log"),
        "site": directory("/opt/site", "built", options=later),
        "page": file("/opt/page", source="built/index", options=later),
    }
    up_by_saved_plan(stack)
    vm = cloud.vm()
    expected = {"log": "ran\n", "page": "page\n", "site/index": "page\n"}
    assert read_tree(opt(vm)) == expected
    before, outputs = inodes(opt(vm)), stack.outputs()

    key = lab.new_key()
    stack.settings["generatedKey"], stack.settings["vm"]["publicKey"] = key.private, key.public
    preview = up_by_saved_plan(stack)
    assert preview.changes("ssh:") == {("update", name) for name in ("build", "site", "page")}
    assert key.fingerprint in vm.sshd.log()
    assert (read_tree(opt(vm)), inodes(opt(vm)), stack.outputs()) == (expected, before, outputs)


def test_a_source_that_is_rebuilt_during_the_update_arrives_as_rebuilt(lab, machine, disk):
    stack = stack_on(lab, machine)
    build = command(f"echo $VERSION >{stack.project}/site/a.txt", environment={"VERSION": "1"})
    site = directory(disk / "site", options={"dependsOn": ["build"]})
    stack.settings["resources"] = {"build": build, "site": site}
    up(stack)
    build["environment"]["VERSION"] = "2"
    stack.run("up")
    assert read_tree(disk / "site") == TREE | {"a.txt": "2\n"}


def test_a_failed_copy_is_in_state_and_the_next_up_finishes_it(lab, machine):
    machine.sandbox.run("mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", "/opt")
    on_host = machine.sandbox.path("/opt")
    stack = stack_on(lab, machine, site=directory("/opt/app/site"))
    tree = TREE | {"large": "x" * 200_000}
    write_tree(stack.project / "site", tree)

    def mount(options):
        machine.sandbox.run("mount", "-o", f"remount,{options}", "/opt")

    assert "No space left on device" in up(stack, fails=True).output
    (stored,) = (each for each in stack.resources() if each["type"] == "ssh:index:SshDirectory")
    assert "could not store the files" in stored["initErrors"][0]
    assert read_tree(on_host) == {"app/site": None}

    mount("size=1m")
    up(stack)
    assert read_tree(on_host) == below("app/site", tree)
    assert "initErrors" not in stack.state_text()

    mount("ro")
    write_tree(stack.project / "site", {"a.txt": "new"})
    assert "Read-only file system" in up(stack, fails=True).output
    assert read_tree(on_host) == below("app/site", tree)

    mount("rw")
    up(stack)
    assert read_tree(on_host) == below("app/site", tree | {"a.txt": "new"})

    # The folders that the failed copy made are known to be ours.
    stack.run("destroy", "--skip-preview")
    assert os.listdir(on_host) == []


def test_ctrl_c_and_a_custom_timeout_end_the_command(lab, machine, disk):
    slow = command(
        f"trap 'echo ended >>{disk}/log; exit 1' TERM; echo began | tee -a {disk}/log; "
        f"[ -e {disk}/hurry ] || {{ sleep 4711 & wait; }}"
    )
    slow["logging"] = "stdout"
    stack = stack_on(lab, machine, slow=slow)

    def is_sleeping():
        return ["sleep", "4711"] in machine.sshd.session_processes()

    def assert_ended(times):
        assert (disk / "log").read_text().split() == ["began", "ended"] * times
        assert "sleep 4711" not in machine.sandbox.run("ps", "-eww", "-o", "args").splitlines()
        assert stack.names("ssh:") == []
        assert '"pending_operations"' not in stack.state_text()

    interrupted = stack.start("up", "--skip-preview")
    interrupted.wait_for("began")
    wait_until(is_sleeping, "the command to sleep")
    pressed = time.monotonic()
    interrupted.interrupt()
    interrupted.process.wait(timeout=60)
    assert time.monotonic() - pressed < 5
    assert "may have run in part" in interrupted.finish(fails=True).output
    assert_ended(1)

    slow["options"] = {"customTimeouts": {"create": "3s"}}
    said = up(stack, fails=True).output
    assert "timed out after 3 s" in said
    assert "may have run in part" in said
    assert_ended(2)

    (disk / "hurry").touch()
    del slow["options"]
    up(stack)
    assert stack.outputs() == {"slow": "began\n"}


def test_a_lost_vm_comes_back_with_everything(lab, cloud):
    resources = {"env": file("/opt/env"), "site": directory("/opt/site")}
    stack = stack_in(lab, cloud, setup=noting_command("/opt/log"), **resources)
    up(stack)
    lost = cloud.vm()
    cloud.lose()

    up(stack, "--refresh", "--run-program")
    assert cloud.vm() is not lost
    assert read_tree(opt(cloud.vm())) == {"log": "create\n", "env": "text"} | below("site", TREE)


def test_destroy_needs_to_be_told_that_the_host_is_gone(lab, machine, disk):
    brief = {"timeoutSeconds": 1}
    stack = stack_on(
        lab,
        machine,
        setup=noting_command(disk / "log") | brief,
        env=file(disk / "env") | brief,
        site=directory(disk / "site") | brief,
    )
    up(stack)
    before, ids = read_tree(disk), stack.ids()
    machine.destroy()

    assert "the state is kept as it is" in stack.run("refresh", "--skip-preview").output
    refused = stack.run("destroy", "--skip-preview", fails=True)
    assert f"PULUMI_SSH_DELETE_UNREACHABLE={machine.address}" in refused.output
    assert stack.ids() == ids

    gone = {"PULUMI_SSH_DELETE_UNREACHABLE": machine.address}
    said = stack.run("destroy", "--skip-preview", environment=gone).output
    assert "nothing is done on the machine" in said
    assert (stack.resources(), read_tree(disk)) == ([], before)


def test_source_starts_at_the_project_when_main_is_a_subfolder(lab, machine, disk):
    resources = {"site": directory(disk / "site"), "a": file(disk / "a", source="./site/a.txt")}
    stack = stack_on(lab, machine, **resources)
    program = write_tree(stack.project / "infra", {"site/a.txt": "beside the program"})
    for name in ("index.js", "package.json"):
        (stack.project / name).rename(program / name)
    with (stack.project / "Pulumi.yaml").open("a") as project:
        project.write("main: infra/\n")

    up(stack)
    assert read_tree(disk) == {"a": "a"} | below("site", TREE)


def test_a_targeted_delete_of_the_old_names_takes_nothing_from_the_new_ones(lab, machine, disk):
    site = directory(disk / "site")
    start = command(f"echo old >{disk}/runs", delete=f"rm {disk}/runs")
    stack = stack_on(lab, machine, oldSite=site, oldStart=start)
    up(stack)
    old = [f"--target={urn}" for urn in stack.ids("ssh:")]
    edited = start | {"create": f"echo new >{disk}/runs"}
    stack.settings["resources"] = {"newSite": site, "newStart": edited}
    up(stack, *(flag.replace("::old", "::new") for flag in old))
    assert len(stack.names("ssh:")) == 4
    stack.run("destroy", "--skip-preview", *old)
    assert sorted(stack.names("ssh:")) == ["newSite", "newStart"]
    assert read_tree(disk) == {"runs": "new\n"} | below("site", TREE)

    stack.run("destroy", "--skip-preview")
    assert (read_tree(disk), journal_of(machine)) == ({}, [])


def test_a_refresh_does_not_pass_the_old_name_off_as_a_neighbour(lab, machine, disk):
    start = command(f"echo old >{disk}/runs", delete=f"rm {disk}/runs")
    stack = stack_on(lab, machine, old=start)
    up(stack)
    stack.settings["resources"] = {"new": start | {"create": f"echo new >{disk}/runs"}}
    assert "would undo the work of new" in up(stack, "--refresh").output
    assert read_tree(disk) == {"runs": "new\n"}

    smoke = command("false", options={"dependsOn": ["new"]})
    stack.settings["resources"]["smoke"] = smoke
    up(stack, "--replace", stack.urn("ssh:index:SshCommand", "new"), fails=True)
    stack.run("destroy", "--skip-preview", "--refresh")
    assert (read_tree(disk), journal_of(machine)) == ({}, [])


@pytest.mark.parametrize("has_a_claim", [True, False])
def test_a_destroy_voids_the_command_of_a_killed_up(lab, machine, disk, has_a_claim):
    migrate = command(
        f"echo began >>{disk}/log; until [ -e {disk}/go ]; do sleep 0.1; done",
        options={"dependsOn": ["first"]},
    )
    first = command("true", **({"delete": "true"} if has_a_claim else {}))
    stack = stack_on(lab, machine, first=first, migrate=migrate)
    killed = stack.start("up", "--skip-preview")
    wait_until((disk / "log").exists, "the command")
    killed.process.kill()
    killed.finish(fails=True)
    stack.run("cancel")
    (disk / "go").touch()
    settle(machine)

    stack.run("destroy", "--skip-preview")
    # Without a delete to run, a destroy does not connect.
    assert (journal_of(machine) == []) == has_a_claim
    up(stack)
    assert (disk / "log").read_text() == "began\n" * 2


def test_the_old_path_stays_until_the_update_has_passed(lab, machine, disk):
    site = directory(disk / "1")
    smoke = command("true", options={"dependsOn": ["site"]})
    stack = stack_on(lab, machine, site=site, smoke=smoke)
    up(stack)

    site["path"], smoke["create"] = str(disk / "2"), "false"
    up(stack, fails=True)
    assert read_tree(disk) == below("1", TREE) | below("2", TREE)

    site["path"], smoke["create"] = str(disk / "1"), "true"
    up(stack)
    assert read_tree(disk) == below("1", TREE)

    site["path"] = str(disk / "3")
    up(stack)
    assert read_tree(disk) == below("3", TREE)
    stack.run("destroy", "--skip-preview")
    assert (read_tree(disk), journal_of(machine)) == ({}, [])


def test_the_next_up_picks_up_the_command_of_a_killed_one(lab, machine, disk):
    migrate = command(
        f"echo began >>{disk}/log; echo halfway; "
        f"until [ -e {disk}/go ]; do sleep 0.1; done; echo done",
        logging="stdout",
    )
    stack = stack_on(lab, machine, migrate=migrate)
    killed = stack.start("up", "--skip-preview")
    wait_until((disk / "log").exists, "the command")
    killed.process.kill()
    killed.finish(fails=True)
    stack.run("cancel")

    following = stack.start("up", "--skip-preview")
    following.wait_for("halfway")
    (disk / "go").touch()
    assert "picking up the `create`" in following.finish().output
    assert (stack.outputs(), (disk / "log").read_text()) == (
        {"migrate": "halfway\ndone\n"},
        "began\n",
    )

    up(stack, "--replace", stack.urn("ssh:index:SshCommand", "migrate"))
    assert ((disk / "log").read_text(), journal_of(machine)) == ("began\n" * 2, [])


def test_a_new_address_changes_nothing_and_a_vm_deleted_first_is_followed(lab, cloud):
    stack = stack_in(lab, cloud, setup=noting_command("/opt/log"), site=directory("/opt/site"))
    stack.settings["resources"]["site"]["timeoutSeconds"] = 5  # the refresh tries the old address
    up(stack)
    vm, expected = cloud.vm(), {"log": "create\n"} | below("site", TREE)
    before = inodes(opt(vm))

    vm.move()
    up(stack, "--refresh", "--run-program")
    ours = [each for each in stack.resources() if each["type"].startswith("ssh:")]
    assert [each["inputs"]["connection"]["host"] for each in ours] == [vm.address] * 2
    assert (read_tree(opt(vm)), inodes(opt(vm))) == (expected, before)

    stack.settings["vm"] |= {"image": 2, "deleteFirst": True}
    stack.run("up")
    assert cloud.history == ["create", "delete", "create"]
    assert read_tree(opt(vm)) == read_tree(opt(cloud.vm())) == expected


def test_going_back_after_a_failed_update_runs_again_even_with_the_most_output(lab, machine, disk):
    flood = "yes | head -c 1048576; yes | head -c 1048576 >&2"
    good = command(f"echo one >{disk}/version; {flood}")
    stack = stack_on(lab, machine, setup=good)
    # The state after a failure travels in headers, and this limit is due to become gRPC's default.
    stack.environment["GRPC_GO_EXPERIMENTAL_ENABLE_8KB_DEFAULT_HEADER_LIST_SIZE"] = "true"
    up(stack)
    stack.settings["resources"]["setup"] = command(
        f"echo two >{disk}/version; yes é{'x' * 200} | head -c 9000; false"
    )
    failed = up(stack, fails=True).output
    assert "`create` exited with status 1" in failed and "COMPRESSION_ERROR" not in failed
    stack.settings["resources"]["setup"] = good
    up(stack, "--refresh")
    assert read_tree(disk) == {"version": "one\n"}
