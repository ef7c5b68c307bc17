"""Tests here share their machines within a file, and get a fresh HOME and plugin each."""

import pytest
from lab import Lab
from lab.agent import Agent
from lab.client import Client
from lab.dropbear import Dropbear


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def machine(lab):
    return lab.machine()


@pytest.fixture(scope="module")
def dropbear(lab):
    """A machine that runs dropbear and allows accounts without a password."""
    machine = lab.machine(sshd=False)
    Dropbear(machine, "-B").start()
    return machine


@pytest.fixture(params=["machine", "dropbear"], ids=["sshd", "dropbear"])
def server(request):
    """A machine with each kind of server."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["builtin", "openssh"])
def client(lab, request):
    return Client(lab, request.param)


@pytest.fixture
def builtin(lab):
    return Client(lab, "builtin")


@pytest.fixture
def openssh(lab):
    return Client(lab, "openssh")


@pytest.fixture
def start_agent(lab):
    """Starts an agent that holds the given keys."""
    agents = []

    def start(*keys):
        agents.append(Agent(lab.folder("agent"), *keys))
        return agents[-1]

    yield start
    for agent in agents:
        agent.stop()
