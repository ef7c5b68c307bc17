"""A replacement of the VM that fails, and the run that finishes it."""

import pytest
from lab.application import (
    assert_runs,
    assert_settled,
    error_with_hint,
    machines_stack,
    up_by_saved_plan,
    warnings,
)
from lab.cloud import DataDisk
from lab.hints import Hint

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

REFRESH = Hint("run the same command with `--refresh`, which finds what the new VM lacks")


def test_resources_follow_a_renamed_tunnel_once_its_hint_is_followed(lab, cloud):
    app = {}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    app["tunnelName"] = "renamed"
    (warning,) = warnings(stack.run("up", "--skip-preview"))
    assert "hint: run `pulumi up --refresh`" in warning
    assert stack.run("up", "--refresh", "--skip-preview").changes("docker:") == set()

    boot, cloud.boot = cloud.boot, lambda _machine: None
    app |= {"vm": {"image": 2}, "tunnel": {"timeoutSeconds": 0}}
    stack.run("up", "--skip-preview", fails=True)
    boot(cloud.vm("app"))
    assert warnings(stack.run("up", "--skip-preview")) == []
    assert_runs(cloud.vm("app"), "web")


def test_a_failed_move_right_after_a_tunnels_new_name_leaves_nothing_behind_unsaid(lab, cloud):
    app = {"gate": "true"}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    app["tunnelName"] = "renamed"
    stack.run("up", "--skip-preview")
    app |= {"vm": {"image": 2}, "gate": "false"}
    stack.run("up", "--skip-preview", fails=True)
    app["gate"] = "true"
    REFRESH.is_in(error_with_hint(stack.run("up", "--skip-preview", fails=True)))
    stack.run("up", "--skip-preview", "--refresh")
    assert_settled(stack, cloud.vm("app"), "web")


@pytest.mark.parametrize("options", [{}, {"deleteBeforeReplace": True}], ids=str)
def test_a_move_to_a_second_vm_fails_halfway_and_the_program_changes(lab, cloud, options):
    disk = DataDisk(lab, "backups")
    cloud.boot = disk.boot
    app = {
        "gate": "true",
        "containers": ["web", "worker"],
        "spareVolumes": ["backups"],
        "options": {"spareVolume": options, "container": {"replacementTrigger": "own"}},
    }
    stack = machines_stack(lab, cloud, apps={"app": app})
    assert warnings(stack.run("up", "--skip-preview")) == []
    first_address = stack.outputs()["appDockerHost"]

    stack.settings["idleVms"] = {"app": {}}
    app |= {"vmName": "second", "gate": "false"}
    stack.run("up", "--skip-preview", fails=True)
    assert_runs(cloud.vm("second"))

    # This time the provider is replaced, and the image and the network are made.
    app["gated"] = "volume"
    stack.run("up", "--skip-preview", fails=True)

    app |= {"gate": "true", "containers": ["web"]}
    assert warnings(stack.run("up")) == []
    assert_settled(stack, cloud.vm("second"), "web")
    disk.assert_whole()
    assert stack.outputs()["appDockerHost"] != first_address
    assert_runs(cloud.vm("app"), "web", "worker")


def test_a_container_that_leaves_the_program_while_the_old_vm_waits_is_removed(lab, cloud):
    app = {"containers": ["web", "worker"]}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    app["vm"], cloud.refuses = {"image": 2}, {"delete"}
    stack.run("up", "--skip-preview", fails=True)
    assert_runs(cloud.vm("app"), "web", "worker")

    app["containers"], cloud.refuses = ["web"], set()
    stack.run("up", "--skip-preview")
    assert_settled(stack, cloud.vm("app"), "web")


def test_a_container_can_leave_the_program_in_the_run_that_brings_a_lost_vm_back(lab, cloud):
    app = {"containers": ["web", "worker", "cron"], "gate": "true"}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    recover = ["up", "--skip-preview", "--refresh", "--run-program"]
    for containers, fails_first in [(["web", "worker"], False), (["web"], True)]:
        cloud.lose("app")
        app["containers"] = containers
        if fails_first:
            app["gate"] = "false"
            stack.run(*recover, fails=True)
            app["gate"] = "true"
        stack.run(*recover)
        assert_settled(stack, cloud.vm("app"), *containers)


def test_a_targeted_run_after_a_failed_recovery_spares_the_disk(lab, cloud):
    disk, app = DataDisk(lab, "data"), {"containers": [], "gate": "true", "gated": "container"}
    cloud.boot = disk.boot
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    volume = stack.urn("docker:index/volume:Volume", "app")
    cloud.lose("app")
    app["gate"] = "false"
    stack.run("up", "--skip-preview", "--refresh", "--run-program", fails=True)

    app["gate"] = "true"
    up = stack.run("up", "--skip-preview", "--target", volume)
    assert up.changes("docker:") == {("delete-replaced", "app")}
    disk.assert_whole()
    stack.run("up", "--skip-preview")
    assert_settled(stack, cloud.vm("app"))
    assert not any(each.get("retainOnDelete") for each in stack.resources())


def test_failed_moves_can_end_at_the_value_of_machine_that_they_began_with(lab, cloud):
    app = {"tunnel": {"machine": "blue"}, "gate": "true"}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    for image, name in enumerate(["green", "blue"]):
        app |= {"vm": {"image": image}, "tunnel": {"machine": name}, "gate": "false"}
        stack.run("up", "--skip-preview", fails=True)
    app["gate"] = "true"
    stack.run("up", "--skip-preview")
    assert_settled(stack, cloud.vm("app"), "web")


def test_continue_on_error_leaves_a_state_that_opens(lab, cloud):
    app = {"gate": "true", "gated": "container"}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    old, flags = cloud.vm("app"), ["--skip-preview", "--continue-on-error"]

    app["vm"], cloud.refuses = {"image": 2}, {"create"}
    assert "depends on has failed" in stack.run("up", *flags, fails=True).output
    app["gate"], cloud.refuses = "false", set()
    assert "depends on `app-gate`" in stack.run("up", *flags, fails=True).output
    # A resource of Docker's own that is new, and cannot be made.
    app |= {"gate": "true", "image": "missing"}
    assert "depends on `missing`" in stack.run("up", *flags, fails=True).output
    assert_runs(old, "web")

    del app["image"]
    stack.run("up", *flags)
    assert_settled(stack, cloud.vm("app"), "web")


@pytest.mark.parametrize("last", ["up", "destroy"])
def test_a_refresh_halfway_loses_nothing(lab, cloud, last):
    disk, app = DataDisk(lab, "data"), {"gate": "true", "gated": "network"}
    cloud.boot = disk.boot
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    app |= {"vm": {"image": 2}, "gate": "false"}
    stack.run("up", "--skip-preview", fails=True)

    app["gate"] = "true"
    stack.run("refresh", *(["--run-program"] if last == "up" else []))
    stack.run(last, "--skip-preview")
    disk.assert_whole()
    if last == "up":
        assert_settled(stack, cloud.vm("app"), "web")
    else:
        assert (stack.resources(), cloud.machines()) == ([], [])


def test_a_run_that_gave_no_options_does_not_keep_resources_from_following(lab, cloud):
    app = {"machine": "triggers", "tunnel": {"timeoutSeconds": 0}, "gate": "true"}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    app |= {"machine": "id", "gate": "false"}
    stack.run("up", "--skip-preview", fails=True)

    boot, cloud.boot = cloud.boot, lambda _machine: None
    app |= {"vm": {"image": 2}, "gate": "true"}
    stack.run("up", "--skip-preview", fails=True)
    boot(cloud.vm("app"))
    stack.run("up")
    assert_settled(stack, cloud.vm("app"), "web")


def test_the_retry_of_a_move_without_triggers_keeps_the_old_vm_until_a_refresh(lab, cloud):
    disk, app = DataDisk(lab, "data"), {"machine": "triggers", "gate": "true", "gated": "network"}
    # Neither may keep the tunnel from moving, or from stopping the retry.
    app["tunnelOptions"] = {"protect": True, "retainOnDelete": True}
    cloud.boot = disk.boot
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    old = cloud.vm("app")
    app |= {"machine": "id", "vm": {"image": 2}, "gate": "false"}
    stack.run("up", "--skip-preview", fails=True)

    app |= {"gate": "true", "containers": []}
    REFRESH.is_in(error_with_hint(stack.run("up", "--skip-preview", fails=True)))
    assert_runs(old, "web")
    app["containers"] = ["web"]
    stack.run("up", "--refresh")
    assert_settled(stack, cloud.vm("app"), "web")
    disk.assert_whole()
    stack.run("up", "--skip-preview", "--expect-no-changes")


@pytest.mark.parametrize(
    "options", [{"deleteBeforeReplace": True}, {"replacementTrigger": "own"}], ids=str
)
def test_behind_a_port_a_retry_deletes_nothing_and_leaves_nothing_behind_unsaid(
    lab, cloud, options
):
    tunnel = {"stdio": {"command": "cat"}, "timeoutSeconds": 0}
    app = {"docker": False, "tunnel": tunnel, "gate": "true", "options": {"table": options}}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")

    # A skipped delete leaves its record in the cloud, so each copy that was made is counted.
    boot, cloud.boot = cloud.boot, lambda _machine: None
    app["vm"] = {"image": 2}
    stack.run("up", "--skip-preview", fails=True)
    cloud.boot = boot
    boot(cloud.vm("app"))
    assert warnings(up_by_saved_plan(stack)[1]) == []
    assert len(cloud.records) == 2

    app |= {"vm": {"image": 3}, "gate": "false"}
    stack.run("up", "--skip-preview", fails=True)
    app["gate"], records = "true", dict(cloud.records)
    REFRESH.is_in(error_with_hint(stack.run("up", "--skip-preview", fails=True)))
    assert len(cloud.machines()) == 2
    stack.run("up", "--skip-preview", "--refresh")
    assert (cloud.records, len(cloud.machines())) == (records, 1)
