import pytest
from lab.compose import Deployment

CURRENT = pytest.param("current", marks=pytest.mark.peers)


@pytest.fixture(params=["2.26", CURRENT])
def shop(request, lab):
    """With an old Compose and Docker, and with today's."""
    return Deployment(lab, request.param)


@pytest.fixture
def old_shop(lab):
    """For cases in which the version of Compose plays no part."""
    return Deployment(lab)
