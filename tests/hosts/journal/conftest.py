import pytest
from lab.host_kinds import OTHER_KINDS
from lab.site import Site

# Each two of `sh`, client and way to work meet at least once.
USUAL = [
    ("gnu-sh", "builtin", "plain"),
    ("gnu-sh", "openssh", "sudo"),
    ("gnu-bash", "builtin", "sudo"),
    ("gnu-bash", "openssh", "plain"),
    ("busybox-dropbear", "builtin", "sudo"),
    ("busybox-dropbear", "openssh", "plain"),
]
# A kind that has a way to root of its own works through that.
OTHERS = [
    (name, "builtin", "plain" if kind.sudo == "sudo" else "sudo")
    for name, kind in OTHER_KINDS.items()
]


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
