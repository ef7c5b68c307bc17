"""Changes in how a stack reaches Docker, none of which may touch a container."""

import json
from pathlib import Path

import pytest
from lab import wait_until
from lab.application import (
    assert_deployed,
    assert_runs,
    machines_stack,
    new_stack,
    up_by_saved_plan,
    warnings,
)
from lab.tools import NODE_MODULES, plugin_binary, tool

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

OLD_VERSION = "0.0.1"


def version_of(package):
    return json.loads((NODE_MODULES / package / "package.json").read_text())["version"]


def started(machine):
    web = machine.docker.get("/containers/web/json")
    return web["Id"], web["State"]["StartedAt"]


def providers(stack):
    return [each for each in stack.resources() if each["type"] == "pulumi:providers:ssh"]


def test_renaming_the_tunnel_then_leaving_for_ssh_urls_and_coming_back(lab, cloud):
    stack = new_stack(lab, cloud)
    stack.run("up", "--skip-preview")
    server = cloud.vm()
    web, outputs = started(server), stack.outputs()

    stack.settings |= {"tunnel": "engine", "tunnelOptions": {"aliases": [{"name": "docker"}]}}
    assert stack.run("up").changes() == set()
    assert stack.names("ssh:") == ["engine"] * 4
    assert stack.outputs() == outputs
    # With no program, the tunnel starts in time only if it still comes first in the state.
    stack.run("refresh", "--skip-preview", "--expect-no-changes")

    stack.settings["sshConfig"] = str(server.ssh_config())
    assert stack.run("up").changes("docker:") == set()
    assert stack.names("ssh:") == providers(stack) == []

    del stack.settings["sshConfig"]
    assert stack.run("up").changes("docker:") == set()
    stack.run("refresh", "--skip-preview", "--expect-no-changes")
    assert stack.names("ssh:") == ["engine"] * 4
    assert_deployed(stack, server)
    assert started(server) == web


def test_from_triggers_and_two_options_to_machine_and_back(lab, cloud):
    by_hand, by_machine = {"machine": "triggers", "twoOptions": True}, {"machine": "id"}
    stack = machines_stack(lab, cloud, apps={"app": by_hand})
    stack.run("up", "--skip-preview")
    server = cloud.vm("app")
    web = started(server)

    for app in (by_machine, by_hand, by_machine, {"machine": "none"}, by_machine):
        stack.settings["apps"] = {"app": app}
        preview, up = up_by_saved_plan(stack)
        assert preview.changes("docker:") == up.changes("docker:") == set()
        assert warnings(up) == []
        assert started(server) == web

    by_machine["vm"] = {"image": 2}
    assert warnings(stack.run("up", "--skip-preview")) == []
    assert_runs(cloud.vm("app"), "web")


def backdate(stack, version):
    """Rewrites the state as an older release would have left it."""
    export = json.loads(stack.run("stack", "export").output)
    for resource in export["deployment"]["resources"]:
        if resource["type"] == "pulumi:providers:ssh":
            resource["inputs"]["version"] = resource["outputs"]["version"] = OLD_VERSION
    new, old = (f"ssh::default_{each.replace('.', '_')}" for each in (version, OLD_VERSION))
    (stack.project / "old.json").write_text(json.dumps(export).replace(new, old))
    stack.run("stack", "import", "--file", "old.json")


def install(home, version):
    """Installs the plugin as this version. Returns the file in which each process notes its id."""
    folder = home / f"plugins/resource-ssh-v{version}"
    folder.mkdir(parents=True)
    launcher, pids = folder / "pulumi-resource-ssh", folder / "pids"
    launcher.write_text(f'#!/bin/sh\necho $$ >>"{pids}"\nexec "{plugin_binary()}" "$@"\n')
    launcher.chmod(0o755)
    pids.touch()
    return pids


def listeners_during(operation, docker_host):
    """The ids of the processes that held the address. Their sockets are named after them."""
    folder, seen = Path(docker_host.removeprefix("unix://")).parent, set()

    def ended():
        seen.update(each.name.partition("-")[0] for each in folder.glob("*-*.sock"))
        return operation.process.poll() is not None

    wait_until(ended, "the operation to end", timeout=400)
    return seen


def test_up_with_refresh_runs_the_old_plugin_and_then_the_new_one(lab, cloud):
    stack, version = new_stack(lab, cloud), version_of("pulumi-ssh")
    stack.run("up", "--skip-preview")
    web, outputs = started(cloud.vm()), stack.outputs()
    backdate(stack, version)
    assert {each["inputs"]["version"] for each in providers(stack)} == {OLD_VERSION}

    home = lab.folder("pulumi-home")
    old_pids, new_pids = install(home, OLD_VERSION), install(home, version)
    docker = home / f"plugins/resource-docker-v{version_of('@pulumi/docker')}"
    docker.mkdir()
    (docker / "pulumi-resource-docker").symlink_to(tool("pulumi-resource-docker"))

    up = stack.start("up", "--refresh", environment={"PULUMI_HOME": str(home)})
    listeners = listeners_during(up, outputs["dockerHost"])
    up.finish()
    assert listeners & set(old_pids.read_text().split())
    assert listeners & set(new_pids.read_text().split())
    assert up.changes("docker:") == up.changes("pulumi:providers:docker") == set()
    assert warnings(up) == []
    assert stack.outputs() == outputs

    # This runner has only the new version.
    stack.run("refresh", "--skip-preview", "--expect-no-changes")
    assert_deployed(stack, cloud.vm())
    assert started(cloud.vm()) == web
