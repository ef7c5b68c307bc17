"""The stacks of programs/changes and programs/machines. Each index.js describes its settings."""

CONTAINER = "docker:index/container:Container"
PLANS = {"PULUMI_EXPERIMENTAL": "true"}


def new_stack(lab, cloud, passphrase=False, **settings):
    stack = lab.stack("tests/programs/changes", cloud, passphrase=passphrase)
    vm = {"publicKey": lab.key.public, "image": 1}
    stack.settings = {"vm": vm, "privateKey": lab.key.private} | settings
    return stack


def machines_stack(lab, cloud, **settings):
    stack = lab.stack("tests/programs/machines", cloud)
    stack.settings = {"publicKey": lab.key.public, "privateKey": lab.key.private} | settings
    if any("docker" in (app.get("tunnel") or {}) for app in settings.get("apps", {}).values()):
        del stack.environment["DOCKER_HOST"]  # It would override a host that has certificates.
    return stack


def up_by_saved_plan(stack, *flags):
    """Returns the preview and the update."""
    preview = stack.run("preview", "--save-plan", "plan.json", *flags, environment=PLANS)
    return preview, stack.run(
        "up", "--plan", "plan.json", "--skip-preview", *flags, environment=PLANS
    )


def assert_runs(machine, *containers):
    """The machine has just these containers, and they run on its network and volume."""
    docker = machine.docker
    assert len(docker.get("/containers/json?all=true")) == len(containers)
    assert set(docker.containers()) == set(containers)
    for name in containers:
        container = docker.get(f"/containers/{name}/json")
        assert set(container["NetworkSettings"]["Networks"]) == {"backend"}
        assert [mount["Name"] for mount in container["Mounts"]] == ["data"]


def assert_empty(machine):
    assert_runs(machine)
    assert machine.docker.networks() == machine.docker.volumes() == set()


def in_web(machine, script):
    return machine.sandbox.run("/run/lab/docker", "exec", "web", "sh", "-c", script)


def assert_deployed(stack, machine):
    assert_in_state(stack, machine, *stack.settings.get("containers", ["web"]))


def assert_in_state(stack, machine, *containers):
    """The machine runs the very containers that the state names, on their network and volume."""
    in_state = {
        each["outputs"]["name"]: each["id"]
        for each in stack.resources()
        if each["type"] == CONTAINER
    }
    assert machine.docker.containers() == in_state
    assert_runs(machine, *containers)


def assert_settled(stack, machine, *containers):
    """That, and no replacement is under way."""
    assert_in_state(stack, machine, *containers)
    assert machine.docker.networks() == {"backend"}
    assert not any(
        each.get("delete") or each.get("pendingReplacement") for each in stack.resources()
    )


def error_with_hint(operation):
    (found,) = {each["message"] for each in operation.messages() if "\nhint: " in each["message"]}
    return found


def warnings(operation):
    return [each["message"] for each in operation.messages() if each["severity"] == "warning"]
