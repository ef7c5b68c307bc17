import itertools

import pytest
from lab.host_kinds import OTHER_KINDS
from lab.site import Site

SHELLS = ["gnu-sh", "gnu-bash", "busybox-dropbear"]
WAYS = ["plain", "sudo"]
USUAL = itertools.product(SHELLS, ["builtin", "openssh"], WAYS)
OTHERS = itertools.product(OTHER_KINDS, ["builtin"], WAYS)


@pytest.fixture(
    params=[*USUAL, *(pytest.param(each, marks=pytest.mark.other_hosts) for each in OTHERS)],
    ids="-".join,
)
def app_site(request, lab):
    """Each `sh` with each client, and a user who works with sudo or without.

    `access` has the inputs for that, and `seed` differs between them.
    """
    kind, client, way = request.param
    site = Site(lab, kind, client)
    if way == "sudo":
        site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    site.access = site.as_app(sudo=way == "sudo", pollSeconds=0.05)
    site.seed = "-".join(request.param)
    return site
