import pytest
from lab.images import Shipping, docker_machine


@pytest.fixture(scope="module")
def local(shared_lab):
    """The daemon on the user's own machine. Each test builds `app:dev` there afresh."""
    return docker_machine(shared_lab, sshd=False).docker


@pytest.fixture
def shipping(lab, local):
    shipping = Shipping(lab, local, docker_machine(lab))
    shipping.build("one")
    return shipping


@pytest.fixture
def docker(shipping):
    """The daemon on the host."""
    return shipping.host.docker
