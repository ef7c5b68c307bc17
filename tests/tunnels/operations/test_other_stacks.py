"""A tunnel's address in another stack, and the ways out that docs/recovery.md gives."""

import pytest
from lab.application import CONTAINER, assert_empty, assert_runs, machines_stack
from lab.tools import plugin_binary

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

NO_DAEMON = "failed to connect to any docker daemon"
OTHER = {"PULUMI_STACK": "other"}


def two_stacks(lab, cloud, **app):
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    stack.run("stack", "init", "other", "--no-select")
    return stack, cloud.vm("app")


def with_its_own_tunnel(stack):
    return {"app": {"vmOptions": {"id": stack.outputs()["vmId"]}}}


def move_docker_resources(stack):
    moved = [
        each["urn"] for each in stack.resources() if each["type"].startswith(("docker:", "lab:"))
    ]
    assert stack.urn(CONTAINER, "app-web") in moved
    stack.run("state", "move", "--source", "test", "--dest", "other", "--yes", *moved)


def test_a_second_stack_that_uses_the_address(lab, cloud):
    stack, server = two_stacks(lab, cloud, docker=False)
    own = with_its_own_tunnel(stack)
    stack.settings["apps"] = {"app": own["app"] | {"dockerHost": stack.outputs()["appDockerHost"]}}
    assert NO_DAEMON in stack.run("up", environment=OTHER, fails=True).output

    stack.launcher = [str(plugin_binary()), "exec", "--stack", "test", "--"]
    stack.run("up", "--skip-preview", "--stack", "other")
    containers, stack.launcher = server.docker.containers(), []
    assert_runs(server, "web")

    stack.settings["apps"] = own
    assert stack.run("up", environment=OTHER).changes("docker:") == set()
    assert server.docker.containers() == containers
    stack.run("destroy", "--skip-preview", environment=OTHER)
    assert_empty(server)


def test_resources_that_were_moved_to_another_stack(lab, cloud):
    # The other stack's tunnel gives the resources another trigger.
    stack, server = two_stacks(lab, cloud, machine="literal")
    containers = server.docker.containers()
    move_docker_resources(stack)
    assert NO_DAEMON in stack.run("refresh", environment=OTHER, fails=True).output

    stack.settings["apps"] = with_its_own_tunnel(stack)
    for _ in range(2):
        assert stack.run("up", environment=OTHER).changes("docker:") == set()
    stack.run("refresh", "--skip-preview", "--expect-no-changes", environment=OTHER)
    assert server.docker.containers() == containers
    stack.run("destroy", "--skip-preview", environment=OTHER)
    assert_empty(server)


def test_moved_volumes_outlast_a_failure_between_them_and_their_provider(lab, cloud):
    stack, server = two_stacks(lab, cloud, machine="literal", spareVolumes=["cache"])
    move_docker_resources(stack)
    stack.settings["apps"] = with_its_own_tunnel(stack)
    app = stack.settings["apps"]["app"]
    app |= {"spareVolumes": ["cache"], "gate": "false", "gated": "volume"}
    stack.run("up", "--skip-preview", environment=OTHER, fails=True)

    # The container still has the first stack's trigger, and its name is in use.
    server.docker.request("DELETE", "/containers/web?force=1")
    app["gate"] = None
    up = stack.run("up", "--skip-preview", environment=OTHER)
    assert up.changes("docker:index/volume:") == set()
    assert_runs(server, "web")
