"""Today's `docker`, buildx and compose through a tunnel to Docker 29."""

import json

import pytest
from lab.dockerd import FLAVOURS
from lab.images import docker_machine, images_on, output_of
from lab.new_clients import build, docker
from lab.recipes import recipe_stack

pytestmark = pytest.mark.peers


@pytest.mark.parametrize("there", FLAVOURS[1:])
def test_buildx_and_compose_work_through_the_tunnel(lab, new_client, there):
    host = docker_machine(lab, there)
    tunnel = lab.tunnel(host.connection())
    client, project = new_client(tunnel.docker.path), lab.folder("project")
    build(lab, client, "built there")
    assert output_of(host.docker, "app:dev") == "built there"
    piped = docker(
        client, "run", "--rm", "--network=none", "app:dev", "/bin/busybox", "seq", "100000"
    )
    assert piped.split() == [str(number) for number in range(1, 100001)]

    service = {"image": "app:dev", "network_mode": "none", "command": "/bin/busybox sleep 1000"}
    (project / "compose.yaml").write_text(json.dumps({"services": {"a": service, "b": service}}))
    docker(client, "compose", "up", "--detach", cwd=project)
    assert len(host.docker.containers()) == 2
    shown = docker(
        client, "compose", "exec", "-T", "a", "/bin/busybox", "cat", "/version", cwd=project
    )
    assert shown == "built there"
    docker(client, "compose", "down", "--timeout=0", cwd=project)
    assert host.docker.containers() == {}


@pytest.mark.cli
def test_build_here_run_there(lab, cloud, laptop, new_client):
    def boot(machine):
        machine.docker.flavour = "29-containerd"
        machine.docker.start()
        machine.sshd.start()

    cloud.boot, client = boot, new_client(laptop("29-containerd").path)
    vm, connection = {"publicKey": lab.key.public, "image": 1}, {"privateKey": lab.key.private}
    stack = recipe_stack(
        lab, "build-here-run-there", cloud, recipe="runThere", args=[connection], vm=vm
    )
    here = {name: client[name] for name in ("DOCKER_HOST", "PATH")}

    def running():
        there = new_client(cloud.vm().docker.path)
        return docker(there, "exec", "app", "/bin/busybox", "cat", "/version")

    for version in ("one", "two"):
        build(lab, client, version, command=("httpd", "-f"))
        stack.run("up", environment=here)
        assert running() == version

    vm["image"] = 2
    stack.run("up", "--skip-preview", environment=here)
    assert (running(), images_on(cloud.vm().docker)) == ("two", ["app:dev"])

    # A runner with no Docker at all.
    stack.run("up", "--refresh", "--expect-no-changes", "--skip-preview")
    stack.run("destroy", "--skip-preview")
