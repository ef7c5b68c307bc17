import pytest


@pytest.fixture
def guest(lab):
    """It is not powered on yet."""
    return lab.guest()
