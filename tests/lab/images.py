"""Small Docker images, and a copy of them from one lab daemon to another."""

import hashlib
import io
import json
import random
import sys
import tarfile
import uuid
from typing import Any

from .docker_api import DockerApi
from .dockerd import FLAVOURS, busybox_tar
from .lab import Lab
from .machine import Machine
from .plugin import Plugin, Properties, Resource

KIND = "SshDockerImage"
# It does not compress, so the bytes on the wire show whether it was sent.
LIBRARY = random.Random(1).randbytes(3_000_000)
# Stands in for `docker system dial-stdio`, and removes an image when a load is on its way.
LOSING_RELAY = """
import os, re, socket, subprocess, sys, threading
daemon = socket.socket(socket.AF_UNIX)
daemon.connect("/run/docker.sock")
def upstream():
    while data := os.read(0, 1 << 16):
        if re.match(rb"POST /v[0-9.]+/images/load", data):
            subprocess.run(["/run/lab/docker", "rmi", sys.argv[1]], capture_output=True)
        daemon.sendall(data)
    daemon.shutdown(socket.SHUT_WR)
threading.Thread(target=upstream, daemon=True).start()
while data := daemon.recv(1 << 16):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
os._exit(0)
"""


def tar_of(files: dict[str, bytes]) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def load_image(docker: DockerApi, name: str, layers: list[bytes], **fields: Any) -> str:
    """Makes an image of these layers, with `fields` in its configuration. Returns its id."""
    digests = [hashlib.sha256(layer).hexdigest() for layer in layers]
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]}
    platform = {"os": "linux", "architecture": docker.get("/version")["Arch"]}
    configuration = platform | {"config": {"Cmd": ["cat", "/version"]}, "rootfs": rootfs} | fields
    files = {f"{digest}.tar": layer for digest, layer in zip(digests, layers, strict=True)}
    listing = {"Config": "image.json", "RepoTags": [name], "Layers": [f"{d}.tar" for d in digests]}
    files["image.json"] = json.dumps(configuration).encode()
    files["manifest.json"] = json.dumps([listing]).encode()
    docker.post("/images/load?quiet=1", tar_of(files))
    return str(docker.get(f"/images/{name}/json")["Id"])


def app_layers(version: str) -> list[bytes]:
    """Busybox, a library, and the file that a container prints."""
    return [busybox_tar(), tar_of({"library": LIBRARY}), tar_of({"version": version.encode()})]


def start_container(docker: DockerApi, image: str, *command: str) -> str:
    name = uuid.uuid4().hex
    settings = {"Image": image, "Cmd": command or None, "Tty": True}
    settings["HostConfig"] = {"NetworkMode": "none"}
    docker.post(f"/containers/create?name={name}", json.dumps(settings).encode())
    assert docker.request("POST", f"/containers/{name}/start") == (204, b"")
    return name


def remove_container(docker: DockerApi, name: str) -> None:
    assert docker.request("DELETE", f"/containers/{name}?force=1") == (204, b"")


def output_of(docker: DockerApi, image: str) -> str:
    """Runs a container to its end."""
    name = start_container(docker, image)
    docker.post(f"/containers/{name}/wait", b"")
    _, output = docker.request("GET", f"/containers/{name}/logs?stdout=1")
    remove_container(docker, name)
    return output.decode()


def images_on(docker: DockerApi) -> list[str]:
    """Every name, and `<none>` for each image without one. The lab's busybox is left out."""
    listed = [each["RepoTags"] or ["<none>"] for each in docker.get("/images/json")]
    names = [name.removesuffix(":<none>") for names in listed for name in names]
    return sorted(name for name in names if name != "busybox:latest")


def docker_machine(lab: Lab, flavour: str = FLAVOURS[0], *, sshd: bool = True) -> Machine:
    machine = lab.machine(sshd=sshd)
    machine.docker.flavour = flavour
    machine.docker.start()
    return machine


def losing_an_image(machine: Machine, name: str) -> Properties:
    """A `docker` input with which the host loses this image after its layers were looked at."""
    script = machine.folder / "relay.py"
    script.write_text(LOSING_RELAY)
    return {"command": f"{sys.executable} {script} {name}"}


class Shipping:
    """A local daemon and a host. Each step is an operation, and has a new plugin process."""

    def __init__(self, lab: Lab, local: DockerApi, host: Machine) -> None:
        self.lab, self.local, self.host = lab, local, host
        self.environment = {"DOCKER_HOST": f"unix://{local.path}"}
        self.plugin = lab.plugin(environment=self.environment)

    def build(self, version: str, name: str = "app:dev", **fields: Any) -> str:
        return load_image(self.local, name, app_layers(version), **fields)

    def next_operation(self) -> Plugin:
        self.plugin.close()
        self.plugin = self.lab.plugin(environment=self.environment)
        return self.plugin

    def inputs(self, **inputs: Any) -> Properties:
        return {"connection": self.host.connection(), "image": "app:dev"} | inputs

    def create(self, **inputs: Any) -> Resource:
        return self.next_operation().create(KIND, self.inputs(**inputs))

    def update(self, old: Resource, **changes: Any) -> Resource:
        return self.next_operation().update(old, old.inputs | changes)

    def changes(self, old: Resource, **changes: Any) -> list[str]:
        return list(self.next_operation().diff(old, old.inputs | changes).diffs)

    def refresh(self, old: Resource) -> Resource:
        return self.next_operation().read(old)

    def delete(self, old: Resource) -> None:
        self.next_operation().delete(old)
