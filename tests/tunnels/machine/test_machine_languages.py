"""With `machine` alone, a replaced VM gets everything, in each language."""

import json
import sys

import pytest
from lab.application import assert_deployed, in_web, up_by_saved_plan
from lab.cloud import DataDisk

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

WAYS = ["plain", "refresh", "plan", "retry", "late retry"]
STRANGER = {"Image": "busybox:latest", "Cmd": ["true"]}


# The engine gets each way in each order. A language differs only in how it sends options.
@pytest.mark.long
@pytest.mark.parametrize(
    ("language", "order", "ways"),
    [
        pytest.param("typescript", ["create", "delete"], WAYS, id="typescript"),
        pytest.param("python", ["delete", "create"], WAYS, id="python"),
        pytest.param("yaml", ["delete", "create"], WAYS[2:], id="yaml"),
    ],
)
def test_a_replaced_vm_gets_everything(lab, cloud, language, order, ways):
    stack, disk = lab.stack(f"tests/programs/machine-{language}", cloud), DataDisk(lab, "data")
    stack.environment["PULUMI_PYTHON_CMD"] = sys.executable
    file = stack.project / "Pulumi.test.yaml"
    salt = file.read_text().replace("config: {}", "")

    def choose_image(name):
        keys = {"publicKey": lab.key.public, "privateKey": lab.key.private}
        config = keys | {"image": name, "deleteFirst": order[0] == "delete"}
        named = {f"machine-{language}:{key}": value for key, value in config.items()}
        file.write_text(f"{salt}\nconfig: {json.dumps(named)}\n")

    def after_a_failed_wait():
        cloud.boot = lambda _machine: None
        assert "connection refused" in stack.run("up", "--skip-preview", fails=True).output
        cloud.boot = disk.boot
        disk.boot(cloud.vm())
        return stack.run("up")

    def after_a_name_was_taken():
        def boot(machine):
            disk.boot(machine)
            machine.docker.post("/containers/create?name=web", json.dumps(STRANGER).encode())

        cloud.boot = boot
        assert "already in use" in stack.run("up", "--skip-preview", fails=True).output
        cloud.boot = disk.boot
        cloud.vm().docker.request("DELETE", "/containers/web")
        return stack.run("up")

    cloud.boot = disk.boot
    choose_image("first")
    stack.run("up", "--skip-preview")
    in_web(cloud.vm(), "echo 42 orders > /data/ledger")

    replace = {
        "plain": lambda: stack.run("up"),
        "refresh": lambda: stack.run("up", "--refresh"),
        "plan": lambda: up_by_saved_plan(stack)[1],
        "retry": after_a_failed_wait,
        "late retry": after_a_name_was_taken,
    }
    for name in ways:
        cloud.history.clear()
        choose_image(name)
        assert "now reaches another" not in replace[name]().output, name
        assert cloud.history == order, name
        assert_deployed(stack, cloud.vm())
        labels = cloud.vm().docker.get("/containers/web/json")["Config"]["Labels"]
        assert set(labels) == ({"transformed"} if language == "python" else set())
        assert in_web(cloud.vm(), "cat /data/ledger") == "42 orders\n", name
        assert not any(
            each.get("delete") or each.get("pendingReplacement") for each in stack.resources()
        )
