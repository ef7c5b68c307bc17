"""A volume's own `replacementTrigger` does what it does without `machine`."""

import pytest
from lab.application import assert_settled, machines_stack, up_by_saved_plan

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

VOLUME = "docker:index/volume:Volume"


def test_only_a_new_value_replaces_the_volume(lab, cloud):
    options = {"deleteBeforeReplace": True}
    app = {"spareVolumes": ["cache"], "options": {"spareVolume": options}}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")

    def steps_after(trigger, *flags):
        options["replacementTrigger"] = trigger
        return {step for step, _ in stack.run("up", "--skip-preview", *flags).changes("docker:")}

    options["replacementTrigger"] = "first"
    assert [each.changes("docker:") for each in up_by_saved_plan(stack)] == [set(), set()]
    assert "replace" in steps_after("second", "--target", stack.urn(VOLUME, "app-cache"))
    assert steps_after("second") == set()
    assert steps_after(None) == set()
    assert steps_after("third") == set()

    # A new name with an alias, and then no `machine`.
    program = stack.project / "index.js"
    program.write_text(program.read_text().replace("`${name}-${spare}`", "`renamed-${spare}`"))
    options["aliases"] = [{"name": "app-cache"}]
    assert steps_after("third") == set()
    app["machine"] = "triggers"
    assert steps_after("third") == set()

    app |= {"machine": "id", "vm": {"image": 2}}
    assert "replace" in steps_after("third")
    assert_settled(stack, cloud.vm("app"), "web")
    assert steps_after(None) == set()
