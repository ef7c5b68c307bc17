import pytest


@pytest.fixture
def plugin(lab, workstation):
    return lab.plugin()


def machine_with_its_own_key(lab, **options):
    machine = lab.machine(**options)
    machine.key = lab.new_key()
    machine.accounts.authorize(machine.key)
    return machine


@pytest.fixture(scope="module")
def target(shared_lab):
    """Shared by a module's tests, which leave it as it is. So are the next three."""
    return machine_with_its_own_key(shared_lab)


@pytest.fixture(scope="module")
def bastion(shared_lab):
    return machine_with_its_own_key(shared_lab)


@pytest.fixture(scope="module")
def inner_bastion(shared_lab):
    return machine_with_its_own_key(shared_lab)


@pytest.fixture(scope="module")
def docker_host(shared_lab):
    return machine_with_its_own_key(shared_lab, docker=True)
