import pytest
from lab import Lab
from lab.streams import StreamService
from lab.workstation import Workstation


@pytest.fixture(scope="module")
def shared_lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def shared_machine(shared_lab):
    return shared_lab.machine(sshd=False)


@pytest.fixture(scope="module")
def service(shared_machine):
    return StreamService(shared_machine)


@pytest.fixture(scope="module")
def shared_docker(shared_machine):
    shared_machine.docker.start()
    return shared_machine.docker


@pytest.fixture
def host(shared_machine):
    """The module's machine, with a new sshd. A test may reconfigure it and change root's keys."""
    shared_machine.sshd.config = []
    shared_machine.accounts.authorize(shared_machine.key)
    shared_machine.sshd.restart()
    return shared_machine


@pytest.fixture
def docker(host, shared_docker):
    """The daemon on `host`. A test may replace or remove the `docker` command there."""
    yield shared_docker
    (host.folder / "bin/docker").unlink(missing_ok=True)
    shared_docker.install_client()


@pytest.fixture
def reconfigure(host):
    def restart_with(*lines):
        host.sshd.config = list(lines)
        host.sshd.restart()

    return restart_with


@pytest.fixture
def client():
    """The SSH client. A test that parametrises `client` replaces this."""
    return "builtin"


@pytest.fixture
def workstation(lab, client):
    return Workstation(lab, client)


@pytest.fixture
def open_tunnel(lab, workstation, host):
    """Makes a tunnel with the test's client, by default straight to `host`."""

    def open_tunnel(connection=None, **inputs):
        inputs = {"timeoutSeconds": 0} | inputs
        return lab.tunnel(workstation.using(connection or host.connection()), **inputs)

    return open_tunnel
