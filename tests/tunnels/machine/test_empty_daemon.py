"""The warning when a Docker tunnel reaches another daemon, and nothing has followed it."""

import pytest
from lab.application import assert_empty, assert_runs, machines_stack, warnings
from lab.hints import Hint

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

EMPTY = "the new daemon is empty"
REFRESH = Hint("run `pulumi up --refresh`, which makes again whatever is missing")


def test_following_the_hints_after_a_replacement_that_nothing_announced(lab, cloud):
    app = {"machine": "none"}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")

    app["vm"] = {"image": 2}
    assert (
        "hint: if the VM was replaced, set `machine` to its id"
        in stack.run("up", fails=True).output
    )

    app["machine"] = "id"
    assert warnings(stack.run("up")) == []
    assert_runs(cloud.vm("app"), "web")

    app["vm"] = {"image": 3}
    assert warnings(stack.run("up")) == []
    assert_runs(cloud.vm("app"), "web")


def test_triggers_alone_bring_the_warning_once(lab, cloud):
    app = {"machine": "triggers"}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")

    app["vm"] = {"image": 2}
    (warning,) = warnings(stack.run("up"))
    assert "because the tunnel has no `machine`" in warning
    assert EMPTY in REFRESH.is_in(warning).lower()
    assert_empty(cloud.vm("app"))

    assert warnings(stack.run("up", "--refresh")) == []
    assert_runs(cloud.vm("app"), "web")


def test_an_unchanged_tunnel_notices_another_daemon_at_its_address(lab):
    first, second = lab.machine(docker=True), lab.machine(docker=True)
    tunnel = lab.tunnel(first.connection(hostKeyChecking="off"))
    address = first.address
    first.move()
    second.move(address)

    assert tunnel.docker.daemon_id() == second.docker.daemon_id()
    REFRESH.is_in(tunnel.plugin.engine.wait_for(EMPTY, "WARNING"))
