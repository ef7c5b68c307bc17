import itertools

import pytest
from lab.site import Site

SHELLS = ["gnu-sh", "gnu-bash", "busybox-dropbear"]


@pytest.fixture(
    params=itertools.product(SHELLS, ["builtin", "openssh"], ["plain", "sudo"]), ids="-".join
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
