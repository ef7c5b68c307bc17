"""A volume's own `replacementTrigger` does what it does without `machine`."""

import pytest
from lab.application import assert_settled, error_with_hint, machines_stack, up_by_saved_plan
from lab.cloud import DataDisk

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

VOLUME = "docker:index/volume:Volume"


class Cache:
    """A stack with a volume that no container uses, so that nothing refuses its delete."""

    def __init__(self, lab, cloud, machine="id", **options):
        self.options = options
        self.app = {
            "machine": machine,
            "spareVolumes": ["cache"],
            "options": {"spareVolume": options},
        }
        self.stack = machines_stack(lab, cloud, apps={"app": self.app})
        self.stack.run("up", "--skip-preview")
        self.urn = self.stack.urn(VOLUME, "app-cache")

    def steps_after(self, trigger, *flags):
        self.options["replacementTrigger"] = trigger
        up = self.stack.run("up", "--skip-preview", *flags)
        return {step for step, _ in up.changes("docker:")}

    def rename_in_program(self):
        program = self.stack.project / "index.js"
        program.write_text(program.read_text().replace("`${name}-${spare}`", "`renamed-${spare}`"))


def test_only_a_new_value_replaces_the_volume(lab, cloud):
    cache = Cache(lab, cloud, deleteBeforeReplace=True)
    cache.options["replacementTrigger"] = "first"
    assert [each.changes("docker:") for each in up_by_saved_plan(cache.stack)] == [set(), set()]
    assert "replace" in cache.steps_after("second")
    assert cache.steps_after("second") == set()
    assert "replace" in cache.steps_after("third", "--target", cache.urn)
    assert cache.steps_after("third") == set()
    assert cache.steps_after(None) == set()
    assert cache.steps_after("fourth") == set()

    # A new name with an alias, and then no `machine`.
    cache.rename_in_program()
    cache.options["aliases"] = [{"name": "app-cache"}]
    assert cache.steps_after("fourth") == set()
    cache.app["machine"] = "triggers"
    assert cache.steps_after("fourth") == set()

    cache.app |= {"machine": "id", "vm": {"image": 2}}
    assert "replace" in cache.steps_after("fourth")
    assert_settled(cache.stack, cloud.vm("app"), "web")
    assert cache.steps_after(None) == set()


def test_runs_and_edits_of_state_that_part_a_volume_from_its_record_replace_nothing(lab, cloud):
    cache = Cache(lab, cloud, replacementTrigger="first")
    assert "replace" in cache.steps_after("second")
    assert cache.steps_after("another", "--exclude", cache.urn) == set()
    assert cache.steps_after(None) == set()

    cache.stack.run("state", "rename", "--yes", cache.urn, "renamed-cache")
    cache.rename_in_program()
    assert cache.steps_after(None, "--target", cache.stack.urn(VOLUME, "renamed-cache")) == set()
    assert cache.steps_after("third") == set()


def test_machine_can_take_the_place_of_a_volumes_own_trigger(lab, cloud):
    cache = Cache(lab, cloud, machine="triggers", replacementTrigger="by hand")
    cache.app["machine"] = "id"
    assert cache.steps_after(None) == set()
    assert cache.steps_after(None, "--expect-no-changes") == set()


def test_a_target_that_is_made_again_takes_another_era_and_replaces_nothing(lab, cloud):
    cache = Cache(lab, cloud, machine="literal")
    cache.app["machine"] = "id"
    assert cache.steps_after(None) == set()
    target = cache.stack.urn("ssh:index:TunnelTarget", "app")
    assert cache.steps_after(None, "--replace", target) == set()
    assert cache.steps_after(None) == set()


def test_a_volume_that_a_targeted_run_made_follows_a_failed_move(lab, cloud):
    cache = Cache(lab, cloud)
    cache.app["spareVolumes"].append("later")
    assert cache.steps_after(None, "--target", cache.urn.replace("-cache", "-later")) == {"create"}
    cache.app |= {"vm": {"image": 2}, "gate": "false"}
    cache.stack.run("up", "--skip-preview", fails=True)
    cache.app["gate"] = "true"
    cache.stack.run("up", "--skip-preview")
    assert cloud.vm("app").docker.volumes() == {"data", "cache", "later"}


def test_a_volume_with_its_own_trigger_follows_a_failed_move_and_can_leave_the_tunnel(lab, cloud):
    disk = DataDisk(lab, "backups")
    cloud.boot = disk.boot
    cache = Cache(lab, cloud, replacementTrigger="own")
    stack, app = cache.stack, cache.app
    app["options"]["volume"] = {"replacementTrigger": "own"}
    stack.run("up", "--skip-preview")
    app |= {"vm": {"image": 2}, "gate": "false", "spareVolumes": ["cache", "backups"]}
    stack.run("up", "--skip-preview", fails=True)
    app["gate"] = "true"
    assert "`--refresh`" in error_with_hint(stack.run("up", "--skip-preview", fails=True))
    assert cloud.vm("app").docker.containers() == {}, "nothing starts without its volume"
    stack.run("up", "--skip-preview", "--refresh")
    assert_settled(stack, cloud.vm("app"), "web")
    assert cloud.vm("app").docker.volumes() == {"data", "cache", "backups"}

    app |= {"dockerHost": f"unix://{cloud.vm('app').docker.path}"}
    assert cache.steps_after("own") == set()
    disk.assert_whole()
