"""Compiling loops with numba. Its cache only saves time, so no release may fail for want of it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, *arguments: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(*arguments)
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):  # a full disk
            super().save_overload(*arguments)


def compiled(function: Callable[..., Any]) -> Any:
    """`numba.njit(cache=True)`, which compiles afresh where it cannot keep a cache."""
    dispatcher = numba.njit(function)
    with suppress(RuntimeError):  # neither the install nor the home folder can be written to
        dispatcher._cache = _OptionalCache(function)
    return dispatcher
