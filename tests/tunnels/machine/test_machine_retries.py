"""A replacement of the VM that fails, and the run that finishes it."""

import pytest
from lab.application import assert_runs, machines_stack, warnings
from lab.cloud import boot_with_volume
from lab.hints import Hint

pytestmark = [pytest.mark.cli, pytest.mark.scenario]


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


def test_a_data_disk_survives_a_run_that_fails_after_the_tunnel_has_moved(lab, cloud):
    disk = lab.folder("disk")
    cloud.boot = lambda machine: boot_with_volume(disk, machine, "backups")
    app = {
        "gate": "true",
        "spareVolumes": ["backups"],
        "options": {"spareVolume": {"deleteBeforeReplace": True}},
    }
    stack = machines_stack(lab, cloud, apps={"app": app})
    (warning,) = warnings(stack.run("up", "--skip-preview"))
    assert "`app-backups`" in Hint("remove `deleteBeforeReplace` from the volume").is_in(warning)
    backup = disk / "_data/monday"
    backup.write_text("42 orders")

    app |= {"options": {}, "vm": {"image": 2}, "gate": "false"}
    stack.run("up", "--skip-preview", fails=True)
    assert_runs(cloud.vm("app"))
    app["gate"] = "true"
    assert warnings(stack.run("up")) == []
    assert_runs(cloud.vm("app"), "web")
    assert backup.read_text() == "42 orders"
    assert not any(each.get("delete") for each in stack.resources())


def test_a_refresh_brings_over_what_has_its_own_trigger_after_such_a_run(lab, cloud):
    app = {"gate": "true", "options": {"container": {"replacementTrigger": "own"}}}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    app |= {"vm": {"image": 2}, "gate": "false"}
    stack.run("up", "--skip-preview", fails=True)
    app["gate"] = "true"
    stack.run("up", "--refresh")
    assert_runs(cloud.vm("app"), "web")
