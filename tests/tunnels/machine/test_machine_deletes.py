"""`machine` never makes the engine skip a delete that would leave a container running."""

import pytest
from lab.application import (
    assert_empty,
    assert_runs,
    assert_settled,
    machines_stack,
    up_by_saved_plan,
    warnings,
)
from lab.cloud import DataDisk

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
    assert not any("deletedWith" in each for each in stack.resources())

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


def test_a_destroy_that_leaves_the_vm_has_removed_the_containers_and_spared_the_disk(lab, cloud):
    disk, app = DataDisk(lab, "data"), {"vmOptions": {"protect": True}}
    cloud.boot = disk.boot
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    server = cloud.vm("app")

    def assert_destroyed(**outcome):
        stack.run("destroy", "--skip-preview", **outcome)
        assert_runs(server)
        assert server.docker.networks() == set()
        disk.assert_whole()

    assert_destroyed(fails=True)

    # The cloud's own protection, right after a move, in which the VM also lost `protect`.
    stack.run("up", "--skip-preview")
    app |= {"vmOptions": {}, "vm": {"image": 2}}
    assert warnings(up_by_saved_plan(stack)[1]) == []
    server, cloud.refuses = cloud.vm("app"), {"delete"}
    assert_destroyed(fails=True)

    stack.run("up", "--skip-preview")
    assert_settled(stack, server, "web")
    app["vmOptions"] = {"retainOnDelete": True}
    stack.run("up", "--skip-preview", "--target", stack.urn("cloud:index:Vm", "app"))
    assert_destroyed()


def test_a_vm_that_no_longer_answers_can_be_deleted_first(lab, cloud):
    disk, app = DataDisk(lab, "data"), {"tunnel": {"reconnectSeconds": 1}}
    cloud.boot = disk.boot
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    cloud.vm("app").sshd.stop()
    app["vm"] = {"image": 2, "deleteFirst": True}
    stack.run("up")
    assert_settled(stack, cloud.vm("app"), "web")
    disk.assert_whole()


@pytest.mark.parametrize(
    "app",
    [{"machine": "address"}, {"vmOptions": {"retainOnDelete": True}}],
    ids=["a machine that is no id", "a retained VM"],
)
def test_resources_follow_a_machine_that_nothing_is_tied_to(lab, cloud, app):
    stack = machines_stack(lab, cloud, apps={"app": dict(app)})
    stack.run("up", "--skip-preview")
    stack.settings["apps"]["app"]["vm"] = {"image": 2}
    assert warnings(up_by_saved_plan(stack)[1]) == []
    assert_settled(stack, cloud.vm("app"), "web")

    stack.run("destroy", "--skip-preview")
    for kept in cloud.machines()[1:]:
        assert_runs(kept)
