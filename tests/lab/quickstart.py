"""The README's program on a VM of the lab's cloud."""

import re
import shutil
import subprocess

from .cloud import Cloud
from .lab import Lab
from .machine import Machine
from .stack import Stack
from .tools import REPOSITORY, SEARCH_PATH
from .waiting import wait_until

PROGRAM = "examples/quickstart-typescript"


def boot(machine: Machine) -> None:
    """The `docker` command appears only when apt-get is asked for it."""
    machine.docker.start()
    client = machine.folder / "bin/docker"
    client.unlink()
    machine.install("apt-get", f'[ "$1" = update ] || ln -s /run/lab/docker {client}')
    machine.install("cloud-init", "echo 'status: done'")
    machine.sshd.start()


def prepare(lab: Lab, cloud: Cloud, stack: Stack) -> None:
    """Swaps the cloud's packages, and builds the image with the README's command."""
    cloud.boot = boot
    stack.settings = {"publicKey": lab.key.public, "privateKey": lab.key.private}
    if (packages := stack.project / "node_modules").is_symlink():
        # All tests share that folder. Node looks in the project first, and then above it.
        packages.rename(stack.folder / "node_modules")
    for stand_in in (REPOSITORY / "tests/examples/quickstart").iterdir():
        package = packages / "@pulumi" / stand_in.stem
        package.mkdir(parents=True)
        shutil.copy(stand_in, package / "index.js")
    stack.environment["PULUMI_NODEJS_TRANSPILE_ONLY"] = "true"  # The stand-ins have no types.

    local = lab.machine(sshd=False, docker=True).docker
    stack.environment["DOCKER_HOST"] = f"unix://{local.path}"
    (build,) = re.findall(r"(?m)^docker build .*", (REPOSITORY / "README.md").read_text())
    build = build.replace("linux/amd64", f"linux/{local.get('/version')['Arch']}")
    environment = {"PATH": SEARCH_PATH, "HOME": str(stack.folder), "DOCKER_BUILDKIT": "0"}
    environment["DOCKER_HOST"] = stack.environment["DOCKER_HOST"]
    subprocess.run(["sh", "-c", build], cwd=stack.project, env=environment, check=True)


def served_page(machine: Machine) -> str:
    """Asks from inside the container, since a lab daemon's network is its own."""
    (name,) = machine.docker.containers()
    fetch = f"docker exec {name} busybox wget -qO- http://127.0.0.1/"
    wait_until(lambda: machine.ssh(fetch).returncode == 0, "the container to serve its page")
    return machine.ssh(fetch).stdout
