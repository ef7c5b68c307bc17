"""`machine` never makes the engine skip a delete that would leave a container running."""

import pytest
from lab.application import assert_empty, assert_runs, machines_stack, up_by_saved_plan, warnings
from lab.cloud import boot_with_volume

pytestmark = [pytest.mark.cli, pytest.mark.scenario]


def test_deletes_are_real_while_the_vm_stays(lab, cloud):
    app = {"containers": ["web", "worker", "cron"]}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    server = cloud.vm("app")

    app["containers"] = ["web", "worker"]
    stack.run("up")
    assert_runs(server, "web", "worker")

    worker = stack.urn("docker:index/container:Container", "app-worker")
    stack.run("destroy", "--run-program", "--skip-preview", "--target", worker)
    assert_runs(server, "web")

    app["tunnel"] = None
    stack.run("up")
    assert_empty(server)


@pytest.mark.parametrize("source", ["literal", "address", "reference", "read", "retained"])
def test_destroy_empties_a_vm_that_outlives_the_stack(lab, cloud, source):
    stack = machines_stack(lab, cloud)
    app = {
        "machine": "id" if source in {"read", "retained"} else source,
        "vmOptions": {"retainOnDelete": True},
    }
    if source in {"reference", "read"}:
        other = {"PULUMI_STACK": "other"}
        stack.settings["apps"] = {"app": {"tunnel": None}}
        stack.run("stack", "init", "other", "--no-select")
        stack.run("up", "--skip-preview", environment=other)
        app["vmOptions"] = {
            "id": stack.run("stack", "output", "vmId", environment=other).output.strip()
        }
    stack.settings["apps"] = {"app": app}

    assert warnings(stack.run("up")) == []
    server = cloud.vm("app")
    assert_runs(server, "web")
    assert not any({"deletedWith", "replacementTrigger"} & set(each) for each in stack.resources())

    stack.run("destroy", "--skip-preview")
    assert stack.resources() == []
    assert_empty(server)


def test_deletes_are_real_when_the_id_takes_the_place_of_a_literal(lab, cloud):
    app = {"machine": "literal", "spareVolumes": ["cache"]}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    app |= {"machine": "id", "spareVolumes": []}
    assert stack.run("up").changes("docker:") == {("delete", "app-cache")}
    assert cloud.vm("app").docker.volumes() == {"data"}


def test_a_vm_that_becomes_retained_is_let_go(lab, cloud):
    app = {}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    app["vmOptions"] = {"retainOnDelete": True}
    assert stack.run("up").changes("docker:") == set()

    stack.run("destroy", "--skip-preview")
    assert_empty(cloud.vm("app"))


@pytest.mark.parametrize("delete_first", [False, True], ids=["create-first", "delete-first"])
def test_a_protected_vm_is_emptied_by_destroy_and_can_be_replaced(lab, cloud, delete_first):
    disk = lab.folder("disk")
    app = {"vmOptions": {"protect": True}}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    assert "protect" in stack.run("destroy", "--skip-preview", fails=True).output
    assert_empty(cloud.vm("app"))

    app["spareVolumes"] = ["backups"]
    stack.run("up", "--skip-preview")
    (disk / "_data").mkdir()
    (disk / "_data/monday").write_text("42 orders")
    cloud.boot = lambda machine: boot_with_volume(disk, machine, "backups")
    app |= {"vmOptions": {}, "vm": {"image": 2, "deleteFirst": delete_first}}
    assert warnings(up_by_saved_plan(stack)[1]) == []
    assert_runs(cloud.vm("app"), "web")
    assert (disk / "_data/monday").read_text() == "42 orders"


def test_a_value_that_only_comes_from_a_managed_vm_ties_nothing_to_it(lab, cloud):
    app = {"machine": "address"}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    assert not any("deletedWith" in each for each in stack.resources())

    app["vm"] = {"image": 2}
    preview, up = up_by_saved_plan(stack)
    assert "replace" not in {step for step, _ in preview.changes("docker:")}
    (warning,) = warnings(up)
    assert "`machine` is not the id of one resource that this stack manages" in warning
