"""What recording a stack and restoring it share. The program is programs/stored."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from .cloud import Cloud
from .compose import install_compose
from .images import load_image, tar_of
from .lab import Lab
from .machine import Machine
from .stack import Stack
from .tools import SEARCH_PATH, tool

# The program copies files to here. Each machine has its own /run.
FILES = "/run/app"
IMAGE = "stored:1"


def load_stored_image(machine: Machine, name: str) -> str:
    """The image has the same id on every computer."""
    return load_image(machine.docker, name, [tar_of({"version": b"1"})], architecture="amd64")


def prepare_for_the_project(machine: Machine) -> None:
    """The stored image has no program, so the project mounts one."""
    install_compose(machine)
    shutil.copy(tool("busybox"), machine.sandbox.path("/run/busybox"))


def new_stack(lab: Lab, program: str, cloud: Cloud) -> Stack:
    stack = lab.stack(program, cloud, passphrase=True)
    del stack.environment["DOCKER_HOST"]  # It would override the TLS tunnel's address.
    return stack


def add_local_daemon(lab: Lab, stack: Stack) -> None:
    """Makes a daemon with the program's image the current Docker context."""
    local, config = lab.machine(sshd=False, docker=True), lab.folder("docker-config")
    load_stored_image(local, IMAGE)
    client = ["env", f"DOCKER_CONFIG={config}", f"PATH={SEARCH_PATH}", "docker", "context"]
    local.sandbox.run(*client, "create", "local", "--docker", f"host=unix://{local.docker.path}")
    (config / "config.json").write_text(json.dumps({"currentContext": "local"}))
    stack.environment["DOCKER_CONFIG"] = str(config)


def copied_files(machine: Machine) -> dict[str, Any]:
    """Everything below FILES, parents first. A folder has no text."""
    top = machine.sandbox.path(FILES)
    return {str(path.relative_to(top)): _describe(path) for path in sorted(top.rglob("*"))}


def put_back(machine: Machine, files: dict[str, Any]) -> None:
    top = machine.sandbox.path(FILES)
    top.mkdir()
    for name, entry in files.items():
        path = top / name
        if entry["text"] is None:
            path.mkdir()
        else:
            path.write_text(entry["text"])
        os.chown(path, *entry["owner"])
        path.chmod(int(entry["mode"], 8))


def _describe(path: Path) -> dict[str, Any]:
    status = path.stat()
    text = None if path.is_dir() else path.read_text()
    owner = [status.st_uid, status.st_gid]
    return {"text": text, "mode": f"{status.st_mode & 0o7777:04o}", "owner": owner}
