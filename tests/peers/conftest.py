import functools

import pytest
from lab.images import docker_machine
from lab.tools import SEARCH_PATH, peer


@pytest.fixture(scope="module")
def laptop(shared_lab):
    """Gives the module's local daemon of a flavour."""
    return functools.cache(lambda flavour: docker_machine(shared_lab, flavour, sshd=False).docker)


@pytest.fixture
def new_client(lab):
    """For a daemon's socket, gives an environment with today's `docker`, buildx and compose."""
    home = lab.folder("home")
    plugins = home / ".docker/cli-plugins"
    plugins.mkdir(parents=True)
    for name in ("docker-buildx", "docker-compose"):
        (plugins / name).symlink_to(peer(name, name))
    path = f"{peer('docker-cli', 'docker').parent}:{SEARCH_PATH}"
    return lambda socket: {"PATH": path, "HOME": str(home), "DOCKER_HOST": f"unix://{socket}"}
