"""Reading as version 0.1.0 did, for a registration whose rows a later correction would move.

What was spent on a version holds for its rows as they were read then: a row that moved could be in
two selections that were charged as disjoint. So that reading stays until the curator's `update`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_uncorrected = ContextVar("uncorrected", default=False)


def corrected() -> bool:
    """False within `uncorrected`."""
    return not _uncorrected.get()


@contextmanager
def uncorrected(wanted: bool = True) -> Iterator[None]:
    token = _uncorrected.set(wanted)
    try:
        yield
    finally:
        _uncorrected.reset(token)
