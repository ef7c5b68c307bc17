"""What daemons other than the lab's usual one expect."""

import json
import re
import sys

import pytest
from lab import PluginError
from lab.images import Shipping, docker_machine, images_on
from lab.new_clients import build

# The changes keep the length of each reply.
AS_AN_ARMV6 = """import os, re, sys
while data := os.read(0, 1 << 16):
    for name, value in ((b"Arch", b"arm"), (b"Architecture", b"armv6l")):
        field = b'"%s":"%s"' % (name, value)
        own = b'"%s":"(amd64|x86_64|arm64|aarch64)"' % name
        data = re.sub(own, lambda found: field.ljust(len(found[0])), data)
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
"""


def on_an_armv6(shipping):
    script = shipping.lab.root / "armv6.py"
    script.write_text(AS_AN_ARMV6)
    shipping.host.install("pi", f'docker "$@" | {sys.executable} {script}')
    return {"docker": {"command": "pi"}}


def test_an_armv6_host_refuses_an_armv7_image(shipping, docker):
    shipping.build("seven", architecture="arm", variant="v7")
    with pytest.raises(PluginError, match="is for linux/arm/v7, but the host is linux/arm/v6"):
        shipping.create(**on_an_armv6(shipping))
    shipping.build("six", architecture="arm", variant="v6")
    shipping.create(**on_an_armv6(shipping))
    assert images_on(docker) == ["app:dev"]


@pytest.mark.peers
def test_an_armv6_host_gets_its_own_of_several(lab, laptop, new_client):
    shipping = Shipping(lab, laptop("29-containerd"), docker_machine(lab))
    build(lab, new_client(shipping.local.path), "both", "--platform=linux/arm/v7,linux/arm/v6")
    shipping.create(**on_an_armv6(shipping))
    assert shipping.host.docker.get("/images/app:dev/json")["Variant"] == "v6"


@pytest.mark.peers
def test_zstd_layers_reach_containerd_1_7(lab, laptop, new_client):
    local, guest = laptop("29-containerd"), lab.guest()
    settings = {"features": {"containerd-snapshotter": True}, "storage-driver": "native"}
    guest.write("/etc/docker/daemon.json", json.dumps(settings | {"ip-forward": False}))
    guest.boot().run("apt-get update && apt-get install -y docker.io")
    assert " 1.7." in guest.run("containerd --version")
    zstd = "--output=type=image,compression=zstd,force-compression=true,oci-mediatypes=true"
    build(lab, new_client(local.path), "squeezed", zstd)
    assert b"tar+zstd" in local.request("GET", "/images/app:dev/get")[1]
    plugin = lab.plugin(environment={"DOCKER_HOST": f"unix://{local.path}"})
    plugin.create("SshDockerImage", guest.inputs(image="app:dev", sudo=True))
    assert guest.run("docker run --rm --network none app:dev") == "squeezed"


def test_every_request_but_the_first_names_the_apis_version(lab):
    local, host = lab.machine(sshd=False), lab.machine()
    for machine in (local, host):
        machine.docker.settings = {"debug": True}
        machine.docker.start()
    shipping = Shipping(lab, local.docker, host)
    shipping.build("one")
    logs = [machine.folder / "dockerd.log" for machine in (local, host)]
    starts = [len(log.read_text()) for log in logs]
    shipping.delete(shipping.refresh(shipping.create()))
    lab.tunnel(host.connection()).docker.request("GET", "/_ping")
    for log, start in zip(logs, starts, strict=True):
        paths = re.findall(r"Calling [A-Z]+ (/[\w.]+)", log.read_text()[start:])
        assert {re.sub(r"\d+", "N", path) for path in paths} - {"/_ping", "/version"} == {"/vN.N"}
