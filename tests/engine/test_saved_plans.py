"""A saved plan holds when an unknown output becomes a secret. test_tls.py has the certificates."""

import pytest

PLANS = {"PULUMI_EXPERIMENTAL": "true"}


@pytest.mark.cli
def test_secret_outputs_can_be_exported_and_passed_on(lab, machine, cloud):
    stack = lab.stack("tests/programs/planned", cloud)
    for word, gains_proxy in (("first", False), ("second", True)):
        stack.settings = {"connection": machine.connection(), "word": word}
        stack.settings["gainsProxy"] = gains_proxy
        stack.run("preview", "--save-plan", "plan.json", environment=PLANS)
        stack.run("up", "--skip-preview", "--plan", "plan.json", environment=PLANS)
        assert list(cloud.records.values()).count(f"{word}\n") == 2
    assert all("ciphertext" in value for value in stack.outputs().values())
