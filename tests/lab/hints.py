"""Naming the hint that a test follows. test_catalogue.py checks that each has one."""

from collections.abc import Callable
from typing import Any

import pytest

from .plugin import PluginError


class Hint:
    """`words` must be a literal, and a part of exactly one hint in the source."""

    def __init__(self, words: str) -> None:
        self._words = words

    def __repr__(self) -> str:
        return self._words

    def is_in(self, message: str) -> str:
        """Asserts that the message has one hint, with these words. Returns the message."""
        assert message.count("\nhint: ") == 1, message
        assert all(part in message.partition("\nhint: ")[2] for part in self._words.split("{}")), (
            message
        )
        return message

    def is_raised_by(self, call: Callable[..., Any], *args: Any, **options: Any) -> str:
        with pytest.raises(PluginError) as error:
            call(*args, **options)
        return self.is_in(str(error.value))
