"""The stack of programs/changes, whose index.js describes the settings."""

CONTAINER = "docker:index/container:Container"


def new_stack(lab, cloud, **settings):
    stack = lab.stack("tests/programs/changes", cloud)
    vm = {"publicKey": lab.key.public, "image": 1}
    stack.settings = {"vm": vm, "privateKey": lab.key.private} | settings
    return stack


def assert_deployed(stack, machine):
    """The machine runs the very containers that the state names, on their network and volume."""
    docker = machine.docker
    in_state = {
        each["outputs"]["name"]: each["id"]
        for each in stack.resources()
        if each["type"] == CONTAINER
    }
    assert docker.containers() == in_state
    assert set(in_state) == set(stack.settings.get("containers", ["web"]))
    for name in in_state:
        container = docker.get(f"/containers/{name}/json")
        assert set(container["NetworkSettings"]["Networks"]) == {"backend"}
        assert [mount["Name"] for mount in container["Mounts"]] == ["data"]


def warnings(operation):
    return [each["message"] for each in operation.messages() if each["severity"] == "warning"]
