import functools
import gc
import itertools
import signal

import pytest

pytest.register_assert_rewrite("lab")

from lab import Lab, Stack  # noqa: E402 - after the line that gives its assertions pytest's detail
from lab.dockerd import Dockerd  # noqa: E402
from lab.images import docker_machine  # noqa: E402
from lab.sshd import Sshd  # noqa: E402
from lab.tools import SEARCH_PATH, peer  # noqa: E402
from lab.workstation import Workstation  # noqa: E402

Stack.takes_shortcuts = True
# These are most of the cost of a login to OpenSSH 9.2. The benchmark keeps them.
Sshd.common_config = ("KexAlgorithms -sntrup*",)
Sshd.executes_itself_again = False
# The daemon starts short-lived copies of itself, which need not collect their garbage.
Dockerd.common_variables = ("GOGC=400",)


@pytest.fixture(scope="session", autouse=True)
def children_get_default_signals():
    """A background job starts with signals ignored. Children inherit that, but not a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def marker_says_whether_the_cli_runs(request, monkeypatch):
    if not request.node.get_closest_marker("cli"):
        monkeypatch.setattr(Lab, "stack", lambda *_, **__: pytest.fail("mark this test `cli`"))


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def machine(lab):
    """A machine whose sshd is up, without Docker."""
    return lab.machine()


@pytest.fixture
def plugin(lab):
    return lab.plugin()


@pytest.fixture(params=["builtin", "openssh"])
def workstation(request, lab):
    return Workstation(lab, request.param)


@pytest.fixture
def builtin(lab):
    """For cases in which the choice of client plays no part."""
    return Workstation(lab)


@pytest.fixture
def openssh(lab):
    return Workstation(lab, "openssh")


@pytest.fixture(scope="module")
def shared_lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def target(shared_lab):
    """Shared by a module's tests, which leave it as it is."""
    return shared_lab.machine()


@pytest.fixture
def cloud(lab):
    return lab.cloud()


@pytest.fixture
def stack(lab, cloud):
    """A new stack of the lifecycle program, whose index.js describes the settings."""
    stack = lab.stack("tests/programs/lifecycle", cloud)
    stack.settings = {"vm": {"publicKey": lab.key.public}, "privateKey": lab.key.private}
    return stack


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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Attaches the lab's logs to a failure, since the lab is about to be removed."""
    report = yield
    lab = getattr(item, "funcargs", {}).get("lab")
    if report.when == "call" and report.failed and lab:
        report.sections += [(name, text) for name, text in lab.logs().items() if text]
    return report


def pytest_collection_finish():
    """The collected tests stay to the end, so the garbage collector need not visit them."""
    gc.freeze()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """A long wait that starts last leaves every other worker idle.

    xdist gives each worker an equal run of the list, so the long tests go to the heads of the runs.
    """
    workers = getattr(config, "workerinput", {}).get("workercount", 1)
    long = [item for item in items if item.get_closest_marker("long")]
    others = (item for item in items if not item.get_closest_marker("long"))
    dealt = []
    for worker in range(workers):
        share = (len(items) - len(dealt)) // (workers - worker)
        head = long[worker::workers]
        dealt += [*head, *itertools.islice(others, max(share - len(head), 0))]
    items[:] = dealt
