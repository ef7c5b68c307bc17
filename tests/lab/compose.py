"""A host with real Docker Compose, and a project to release on it."""

import json
import shutil
from pathlib import Path
from typing import Any

from .docker_api import DockerApi
from .dockerd import busybox_tar
from .images import docker_machine, load_image, tar_of
from .lab import Lab
from .machine import Machine
from .plugin import Plugin, Properties, Resource
from .site import changed, write_tree
from .tools import CONDA, LabError, peer, tool

KIND = "SshCompose"
# Compose 2.26 goes with Debian's Docker. The other needs `make peer-tools`.
VERSIONS = {"2.26": "debian", "current": "29-containerd"}
REGISTRY = "127.0.0.1:5000"
SERVE = "trap exit TERM; echo serving $(cat /version); sleep 1000 & wait"
# What the image of each version does.
BEHAVIOURS = {"crashing": "echo out of cheese; sleep 1; exit 3", "leaving": "echo bye"}
HEALTH_CHECK = {
    "test": ["CMD-SHELL", "echo asked; [ $(cat /version) != sick ] && [ ! -e /sick ]"],
    "interval": "1s",
    "retries": 2,
}


def install_compose(machine: Machine, version: str = "2.26") -> None:
    """For root, as a plugin of `docker`."""
    program = CONDA / "old-compose/bin/docker-compose"
    if version != "2.26":
        program = peer("docker-compose", "docker-compose")
    elif not program.exists():
        raise LabError(f"{program} is missing: run `make tools`")
    plugins = machine.accounts.home("root") / ".docker/cli-plugins"
    plugins.mkdir(parents=True, exist_ok=True)
    (plugins / "docker-compose").symlink_to(program)


def service(image: str = "app:one", **settings: Any) -> dict[str, Any]:
    """One with a health check and no network. A setting of None removes that."""
    usual = {"image": image, "network_mode": "none", "healthcheck": HEALTH_CHECK}
    text = json.dumps({name: v for name, v in (usual | settings).items() if v is not None})
    return dict(json.loads(text.replace("$(", "$$(")))


def build_image(docker: DockerApi, version: str, name: str) -> str:
    layers = [busybox_tar(), tar_of({"version": version.encode()})]
    config = {"Cmd": ["sh", "-c", BEHAVIOURS.get(version, SERVE)]}
    return load_image(docker, name, layers, config=config)


class Deployment:
    """Each step is an operation, and has a new plugin process. The host has the image `app:one`."""

    def __init__(self, lab: Lab, version: str = "2.26") -> None:
        self.lab, self.version = lab, version
        self.machine = docker_machine(lab, VERSIONS[version])
        install_compose(self.machine, version)
        self.docker = self.machine.docker
        self.source, self.path = lab.folder("source"), lab.folder("disk") / "shop"
        self.connection = self.machine.connection()
        self.plugin_environment: dict[str, str] = {}
        self.plugin = lab.plugin()
        self.add_image("one")

    def add_image(self, version: str, name: str = "") -> str:
        return build_image(self.docker, version, name or f"app:{version}")

    def start_registry(self) -> None:
        """At `REGISTRY`, in the daemon's own network."""
        folder, sandbox = self.lab.folder("registry"), self.machine.sandbox
        storage = {"filesystem": {"rootdirectory": str(folder)}}
        settings = {"version": "0.1", "storage": storage, "http": {"addr": REGISTRY}}
        (folder / "config.yml").write_text(json.dumps(settings))
        network = f"--net=/proc/{sandbox.path('/run/docker.pid').read_text().strip()}/ns/net"
        command = [
            tool("nsenter"),
            network,
            tool("docker-registry"),
            "serve",
            folder / "config.yml",
        ]
        sandbox.start(*command, log=folder / "registry.log").wait_for_log("listening on", 1)

    def write(self, services: dict[str, Any], files: Any = None, **top: Any) -> None:
        """Makes `source` afresh. JSON is YAML too."""
        shutil.rmtree(self.source)
        text = json.dumps({"services": services} | top, indent=1)
        write_tree(self.source, {"compose.yaml": text} | (files or {}))

    def next_operation(self) -> Plugin:
        self.plugin.close()
        self.plugin = self.lab.plugin(environment=self.plugin_environment)
        return self.plugin

    def inputs(self, **inputs: Any) -> Properties:
        usual = {"connection": self.connection, "source": self.source, "path": self.path}
        every = usual | {"timeoutSeconds": 60} | inputs
        return {name: str(v) if isinstance(v, Path) else v for name, v in every.items()}

    def create(self, name: str = "it", **inputs: Any) -> Resource:
        return self.next_operation().create(KIND, self.inputs(**inputs), name=name)

    def update(self, old: Resource, **changes: Any) -> Resource:
        return self.next_operation().update(old, changed(old, **changes))

    def changes(self, old: Resource, **changes: Any) -> list[str]:
        return list(self.next_operation().diff(old, changed(old, **changes)).diffs)

    def refresh(self, old: Resource) -> Resource:
        return self.next_operation().read(old)

    def delete(self, old: Resource) -> None:
        self.next_operation().delete(old)

    def containers(self) -> dict[str, Any]:
        """Every container as Docker describes it, by its name."""
        listed = self.docker.get("/containers/json?all=1")
        described = [self.docker.get(f"/containers/{each['Id']}/json") for each in listed]
        return {each["Name"][1:]: each for each in described}

    def starts(self) -> dict[str, tuple[str, str]]:
        """By name, what changes when a container is made again or restarted."""
        return {n: (c["Id"], c["State"]["StartedAt"]) for n, c in self.containers().items()}

    def read(self, container: str, path: str) -> str:
        return self.machine.sandbox.run("docker", "exec", container, "cat", path)

    def running(self) -> dict[str, str]:
        """The version that each running container has, by its name."""
        return {name: self.read(name, "/version") for name in self.docker.containers()}
