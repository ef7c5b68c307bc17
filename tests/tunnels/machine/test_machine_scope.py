"""What `machine` carries to a new VM, and what it leaves alone."""

import pytest
from lab.application import CONTAINER, assert_runs, machines_stack, up_by_saved_plan, warnings
from lab.cloud import DataDisk

pytestmark = [pytest.mark.cli, pytest.mark.scenario]


def by_name(stack, resource_type):
    found = [each for each in stack.resources() if each["type"] == resource_type]
    return {each["urn"].rpartition("::")[2]: each for each in found}


def test_replacing_one_vm_touches_nothing_else(lab, cloud):
    east, west = {"bystanders": True, "machine": "secret"}, {"containers": ["database"]}
    stack = machines_stack(lab, cloud, apps={"east": east, "west": west})
    stack.run("up", "--skip-preview")
    old, other, records = cloud.vm("east"), cloud.vm("west"), dict(cloud.records)
    containers = other.docker.containers()
    assert sorted(records.values()) == ["child", "later", "tied"]

    east["vm"] = {"image": 2}
    preview, up = up_by_saved_plan(stack)
    assert ("replace", "east-later") not in preview.changes()
    assert cloud.vm("east") is not old
    assert_runs(cloud.vm("east"), "web")
    assert {name for _, name in up.changes()} == {
        "east",
        "east-0",
        "east-1",
        "east-web",
        "east-tied",
    }
    assert other.docker.containers() == containers
    assert records.items() < cloud.records.items()
    tied = [
        each["urn"]
        for each in stack.resources()
        if "deletedWith" in each and not each["type"].startswith("docker:")
    ]
    assert tied == [stack.urn("cloud:index:Record", "east-tied")]
    assert "ciphertext" in by_name(stack, CONTAINER)["east-web"]["replacementTrigger"]
    stack.run("up", "--expect-no-changes")

    stack.run("destroy", "--run-program", "--skip-preview")
    assert (stack.resources(), set(cloud.records.values())) == ([], {"tied"})


def test_the_programs_own_options_and_transforms_are_kept(lab, cloud):
    own = {
        "replacementTrigger": "config-1",
        "ignoreChanges": ["envs"],
        "customTimeouts": {"create": "7m"},
    }
    options = {
        "container": own,
        "network": {"deleteBeforeReplace": True},
        "volume": {"retainOnDelete": True},
    }
    app = {"options": options}
    stack = machines_stack(lab, cloud, apps={"app": app}, transforms=True)

    def assert_kept():
        assert_runs(cloud.vm("app"), "web")
        labels = cloud.vm("app").docker.get("/containers/web/json")["Config"]["Labels"]
        assert set(labels) == {"stack", "own"}
        web = by_name(stack, CONTAINER)["app-web"]
        assert "config-1" in web["replacementTrigger"]
        assert web["ignoreChanges"] == ["envs"]
        assert web["customTimeouts"] == {"create": 420}
        assert by_name(stack, "docker:index/volume:Volume")["app"]["retainOnDelete"]

    stack.run("up", "--skip-preview")
    assert_kept()

    # The container's own trigger knows nothing of the VM.
    boot, cloud.boot = cloud.boot, lambda _machine: None
    app |= {"vm": {"image": 2}, "tunnel": {"timeoutSeconds": 0}}
    stack.run("up", "--skip-preview", fails=True)
    boot(cloud.vm("app"))
    assert warnings(up_by_saved_plan(stack)[1]) == []
    assert_kept()
    stack.run("up", "--expect-no-changes")


def test_nothing_is_deleted_on_the_new_vm_where_the_engine_would_not_skip_it(lab, cloud):
    """The volume is on a data disk and no container uses it, so only the tunnel protects it."""
    disk = DataDisk(lab, "backups")
    app = {"machine": "triggers", "spareVolumes": ["backups"], "keepImage": False}
    cloud.boot = disk.boot
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")

    def assert_moved_to(name):
        assert_runs(cloud.vm(name), "web")
        assert cloud.vm(name).docker.volumes() == {"data", "backups"}
        disk.assert_whole()
        assert not any(each.get("delete") for each in stack.resources())

    # `machine` comes in the very run that replaces the VM.
    app |= {"machine": "id", "vm": {"image": 2}}
    assert warnings(stack.run("up")) == []
    assert_moved_to("app")

    # The VM is gone before the run that replaces it.
    cloud.lose("app")
    assert warnings(stack.run("up", "--refresh", "--run-program")) == []
    assert_moved_to("app")

    # The tunnel moves to another VM, and the first one stays.
    stack.settings["idleVms"], app["vmName"] = {"app": app["vm"]}, "green"
    (warning,) = warnings(stack.run("up"))
    assert "leaves the VM `app`" in warning
    assert_moved_to("green")
    assert_moved_to("app")

    app["spareVolumes"] = []
    cloud.vm("green").sandbox.run("umount", "/run/lab/docker-data/volumes/backups")
    stack.run("up", "--skip-preview")
    assert cloud.vm("green").docker.volumes() == {"data"}, "later deletes are real again"


def test_a_provider_that_changes_to_another_tunnel_loses_nothing(lab, cloud):
    disk, blue = DataDisk(lab, "backups"), {"spareVolumes": ["backups"], "keepImage": False}
    cloud.boot = disk.boot
    stack = machines_stack(lab, cloud, apps={"green": {"docker": False}, "blue": blue})
    stack.run("up", "--skip-preview")

    blue["via"] = "green"
    _, up = up_by_saved_plan(stack)
    (warning,) = warnings(up)
    assert "the provider `blue` changes to this tunnel from another" in warning
    assert up.changes("docker:") == set()

    assert warnings(stack.run("up", "--refresh")) == []
    assert_runs(cloud.vm("green"), "web")
    disk.assert_whole()

    # Nor does it on the way back, to a tunnel that has moved meanwhile.
    blue["vm"] = {"image": 2}
    stack.run("up", "--skip-preview")
    del blue["via"]
    assert "its data stays on the first machine" in warnings(stack.run("up"))[0]
    stack.run("up", "--refresh", "--skip-preview")
    assert_runs(cloud.vm("blue"), "web")
    disk.assert_whole()


def test_a_targeted_run_does_not_take_a_container_for_moved(lab, cloud):
    app = {}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    boot, cloud.boot = cloud.boot, lambda _machine: None
    old, app["vm"], app["tunnel"] = cloud.vm("app"), {"image": 2}, {"timeoutSeconds": 0}
    containers = old.docker.containers()
    stack.run("up", "--skip-preview", fails=True)
    boot(cloud.vm("app"))

    stack.run("up", "--target", stack.urn(CONTAINER, "app-web"))
    assert old.docker.containers() == containers
    stack.run("up", "--skip-preview")
    assert_runs(cloud.vm("app"), "web")


def test_another_kind_of_provider_follows_only_where_its_delete_is_skipped(lab, cloud):
    app = {"machine": "triggers", "docker": False, "tunnel": {"stdio": {"command": "cat"}}}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    (first,) = cloud.records

    app |= {"machine": "id", "vm": {"image": 2}}
    (warning,) = warnings(stack.run("up"))
    assert "the delete of its old copy could have reached the new machine" in warning
    assert list(cloud.records) == [first]

    stack.run("up", "--skip-preview", "--refresh")
    app["vm"] = {"image": 3}
    assert warnings(stack.run("up")) == []
    assert first in cloud.records, "the old copy goes with its VM"
    assert list(cloud.records.values()) == ["table", "table"]
