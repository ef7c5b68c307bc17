import pytest


@pytest.fixture
def follow(builtin):
    """Checks that `wrong` gets the hint, does `fix`, and checks that `right` then gets in.

    `inputs` go with both attempts, and `then` replaces some of them in the second.
    """

    def follow(hint, wrong, right=None, *, fix=lambda: None, then=None, **inputs):
        message = hint.is_in(builtin.failure(wrong, **inputs))
        fix()
        assert builtin.attempt(right or wrong, **inputs | (then or {}))["ready"]
        return message

    return follow
