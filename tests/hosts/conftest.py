import zlib
from collections import defaultdict

import pytest
from lab.host_kinds import KINDS, OTHER_KINDS, USUAL_KINDS
from lab.site import Site

# The kinds of host and the clients that each fixture stands for.
USUAL = {
    "site": [("gnu-sh", "builtin")],
    "either_site": [("gnu-sh", "openssh"), ("busybox-dropbear", "builtin")],
    "any_site": [(kind, "builtin") for kind in KINDS] + [(kind, "openssh") for kind in USUAL_KINDS],
}


def pytest_generate_tests(metafunc):
    """Each test of a site runs again on each other kind of host, under the marker `other_hosts`."""
    for fixture in USUAL.keys() & metafunc.fixturenames:
        sites = [pytest.param(each, id="-".join(each)) for each in USUAL[fixture]]
        if fixture != "any_site" and not metafunc.definition.get_closest_marker("cli"):
            unfit = metafunc.definition.get_closest_marker("not_on")
            sites += [
                pytest.param((kind, "builtin"), id=kind, marks=pytest.mark.other_hosts)
                for kind in OTHER_KINDS
                if not (unfit and kind in unfit.args)
            ]
        metafunc.parametrize(fixture, sites, indirect=True)


def pytest_collection_modifyitems(config, items):
    """Leaves each case of a test that is marked `kinds_take_turns` one of the other kinds."""
    tests = defaultdict(lambda: defaultdict(list))
    for item in items:
        if item.get_closest_marker("kinds_take_turns") and item.get_closest_marker("other_hosts"):
            case = [each for each in item.callspec.params.items() if each[0] not in USUAL]
            tests[item.function][repr(case)].append(item)
    spare = set()
    for test, cases in tests.items():
        for turn, kinds in enumerate(cases.values(), zlib.crc32(test.__name__.encode())):
            spare |= set(kinds) - {kinds[turn % len(kinds)]}
    config.hook.pytest_deselected(items=list(spare))
    items[:] = [item for item in items if item not in spare]


@pytest.fixture
def site(request, lab):
    """For cases in which neither the client nor the kind of host should play a part."""
    return Site(lab, *request.param)


@pytest.fixture
def any_site(request, lab):
    """Each kind of host, and the usual ones with each client."""
    return Site(lab, *request.param)


@pytest.fixture
def either_site(request, lab):
    """Two sites that have no client, server or tool in common."""
    return Site(lab, *request.param)


@pytest.fixture
def source(lab):
    return lab.folder("source")
