"""The README's program on a guest."""

import re
import shutil
import subprocess

from .docker_api import DockerApi
from .guest import Guest
from .lab import Lab
from .stack import Stack
from .tools import REPOSITORY, SEARCH_PATH

PROGRAM = "examples/quickstart-typescript"


def prepare(lab: Lab, stack: Stack) -> None:
    """Swaps the cloud's packages, and builds the image with the README's command."""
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
    build_image(stack)


def build_image(stack: Stack) -> None:
    local = DockerApi(stack.environment["DOCKER_HOST"].removeprefix("unix://"))
    (build,) = re.findall(r"(?m)^docker build .*", (REPOSITORY / "README.md").read_text())
    build = build.replace("linux/amd64", f"linux/{local.get('/version')['Arch']}")
    environment = {"PATH": SEARCH_PATH, "HOME": str(stack.folder), "DOCKER_BUILDKIT": "0"}
    environment["DOCKER_HOST"] = stack.environment["DOCKER_HOST"]
    subprocess.run(["sh", "-c", build], cwd=stack.project, env=environment, check=True)


def served_page(guest: Guest) -> str:
    fetch = r"printf 'GET / HTTP/1.0\r\n\r\n' | nc 127.0.0.1 80 | sed '1,/^\r$/d' | grep ''"
    guest.wait_for(fetch)
    return guest.run(fetch)
