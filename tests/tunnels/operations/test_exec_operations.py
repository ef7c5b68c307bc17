"""Pulumi under `exec`: the operations that never start the tunnel, and those that change it."""

import pytest
from lab.application import CONTAINER, assert_deployed, new_stack
from lab.tools import plugin_binary

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

NO_TUNNEL = "failed to connect to any docker daemon"


def through_exec(stack, *args):
    stack.launcher = [str(plugin_binary()), "exec", "--"]
    operation = stack.run(*args)
    stack.launcher = []
    return operation


def test_operations_that_do_not_start_the_tunnel(lab, cloud):
    database = {"publicKey": lab.key.public, "image": 1, "deleteFirst": True}
    stack = new_stack(lab, cloud, containers=["web", "worker"], database=database)
    stack.run("up", "--skip-preview")
    server = cloud.vm()

    destroy = ["destroy", "--target", stack.urn(CONTAINER, "worker")]
    assert NO_TUNNEL in stack.run(*destroy, fails=True).output
    assert through_exec(stack, *destroy).changes() == {("delete", "worker")}
    stack.settings["containers"] = ["web"]
    assert_deployed(stack, server)

    # A delete-first resource feeds a container.
    database["image"] = 2
    stack.run("up")
    assert cloud.history[-2:] == ["delete", "create"]
    assert_deployed(stack, server)
    variables = server.docker.get("/containers/web/json")["Config"]["Env"]
    assert f"DATABASE={cloud.vm('database').address}" in variables

    # A delete-first container moves to another VM, and the old VM leaves the program.
    stack.settings["containerOptions"] = {"deleteBeforeReplace": True}
    stack.settings |= {"server": "successor", "tunnel": "successor"}
    assert NO_TUNNEL in stack.run("preview", fails=True).output
    through_exec(stack, "up")
    assert stack.names("cloud:") == ["database", "successor"]
    assert [name for name in stack.names("ssh:") if "database" not in name] == ["successor"] * 4
    assert_deployed(stack, cloud.vm("successor"))


def test_containers_land_on_the_new_vm_though_exec_holds_a_tunnel_to_the_old_one(lab, cloud):
    stack = new_stack(lab, cloud)
    stack.run("up", "--skip-preview")
    for image, order in [(2, ["create", "delete"]), (3, ["delete", "create"])]:
        old = cloud.vm()
        stack.settings["vm"] |= {"image": image, "deleteFirst": order[0] == "delete"}
        through_exec(stack, "up")
        assert cloud.history[-2:] == order
        assert cloud.vm() is not old
        assert_deployed(stack, cloud.vm())
