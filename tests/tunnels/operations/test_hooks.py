"""Resource hooks on an SshTunnel."""

import re
import sys

import pytest

pytestmark = [pytest.mark.cli, pytest.mark.scenario]


def fired(operation):
    said = "".join(each["message"] for each in operation.messages())
    return re.findall(r"hook (\w+) of ssh:index:SshTunnel", said)


def test_hooks_fire_as_on_any_component(lab, machine):
    stack = lab.stack("tests/programs/hooks")
    stack.environment["PULUMI_PYTHON_CMD"] = sys.executable
    stack.settings = {"connection": machine.connection(), "stdio": {"command": "cat"}}
    assert fired(stack.run("up")) == ["before_create", "after_create"]
    assert lab.key.private.splitlines()[1] not in stack.state_text()
    assert fired(stack.run("up", "--expect-no-changes")) == []

    stack.settings["timeout_seconds"] = 100
    assert fired(stack.run("up")) == ["before_update", "after_update"]
    assert fired(stack.run("destroy", "--run-program")) == ["before_delete", "after_delete"]
