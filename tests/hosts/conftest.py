import pytest
from lab.site import KINDS, Site


@pytest.fixture
def site(lab):
    """For cases in which neither the client nor the kind of host plays a part."""
    return Site(lab)


@pytest.fixture(
    params=[(kind, client) for kind in KINDS for client in ("builtin", "openssh")], ids="-".join
)
def any_site(request, lab):
    """Each kind of host, with each client."""
    return Site(lab, *request.param)


@pytest.fixture(params=[("gnu-sh", "openssh"), ("busybox-dropbear", "builtin")], ids="-".join)
def either_site(request, lab):
    """Two sites that have no client, server or tool in common."""
    return Site(lab, *request.param)


@pytest.fixture
def source(lab):
    return lab.folder("source")
