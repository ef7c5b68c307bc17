"""The tunnel and the image copy with Podman's Docker service."""

import pytest
from lab import wait_until
from lab.docker_api import DockerApi
from lab.images import LIBRARY, Shipping, docker_machine, output_of, start_container
from lab.new_clients import build, docker
from lab.relay import Relay
from lab.tools import CONDA, peer, tool

pytestmark = pytest.mark.peers

SOCKET = "/run/podman/podman.sock"


def podman_machine(lab):
    machine, home = lab.machine(), CONDA / "podman"
    storage = ['driver = "vfs"', 'graphroot = "/run/lab/podman"', 'runroot = "/run/lab/podman-run"']
    machine.write("/etc/containers/storage.conf", "[storage]", *storage)
    machine.write(
        "/etc/containers/policy.json", '{"default": [{"type": "insecureAcceptAnything"}]}'
    )
    machine.write(
        "/etc/containers/containers.conf",
        *[
            "[containers]",
            'cgroups = "disabled"',
            'log_driver = "k8s-file"',
            "default_ulimits = []",
        ],
        *[
            "[engine]",
            'cgroup_manager = "cgroupfs"',
            'events_logger = "file"',
            'lock_type = "file"',
        ],
        f'helper_binaries_dir = ["{home}/bin", "{home}/libexec/podman", "{home}/lib/podman"]',
        f'conmon_path = ["{home}/bin/conmon"]',
    )
    machine.sandbox.run("mount", "-t", "tmpfs", "tmpfs", "/var/lib")
    machine.sandbox.run("mount", "-t", "tmpfs", "tmpfs", "/var/tmp")
    machine.install(
        "podman", f'PATH={home}/bin:/usr/sbin:/usr/bin exec {peer("podman", "podman")} "$@"'
    )
    service = [
        tool("unshare"),
        "--net",
        machine.folder / "bin/podman",
        "system",
        "service",
        "--time=0",
    ]
    machine.sandbox.start(*service, log=machine.folder / "podman.log")
    wait_until(machine.sandbox.path(SOCKET).exists, "Podman to listen")
    return machine, DockerApi(str(machine.sandbox.path(SOCKET)))


def names_in(podman):
    return [each["RepoTags"] for each in podman.get("/images/json")]


@pytest.mark.parametrize("here", ["29-classic", "29-containerd"])
def test_an_image_goes_to_podman_and_runs_through_the_tunnel(lab, laptop, new_client, here):
    machine, podman = podman_machine(lab)
    shipping, relay = Shipping(lab, laptop(here), machine), Relay(lab, machine)
    assert podman.get("/version")["Version"].startswith("5.")
    build(lab, new_client(shipping.local.path), "one")
    image = shipping.create(docker={"command": "podman"}, connection=relay.connection(), keep=0)
    shown = podman.get("/v5.0.0/libpod/images/app:dev/json")
    assert "Healthcheck" in shown, shown["ManifestType"]

    build(lab, new_client(shipping.local.path), "two")
    carried = relay.count_next()
    image = shipping.update(image)
    assert carried[0] < len(LIBRARY) / 100
    assert (shipping.refresh(image), len(names_in(podman))) == (image, 1)

    tunnel = lab.tunnel(machine.connection(), docker={"socketPath": SOCKET})
    run = ["run", "--rm", "--network=none", image.outputs["imageId"]]
    assert docker(new_client(tunnel.docker.path), *run) == "two"
    shipping.delete(image)
    assert names_in(podman) == []

    image = shipping.create(docker={"socketPath": SOCKET})
    start_container(podman, "app:dev", "/bin/busybox", "true")
    shipping.delete(image)
    assert "is in use" in shipping.plugin.engine.messages("WARNING")


def test_an_image_comes_from_podman(lab):
    _, podman = podman_machine(lab)
    shipping = Shipping(lab, podman, docker_machine(lab))
    shipping.build("one", "localhost/app:dev")
    shipping.create(image="localhost/app:dev", name="app:dev")
    assert output_of(shipping.host.docker, "app:dev") == "one"
