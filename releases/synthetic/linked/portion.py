"""A part of a meter, for code that spends all that it is given."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, cast

from dprelease.metering import Meter
from dprelease.metering.allowance import Shares

_SPENDING = {"noise": 1, "select": 1, "select_each": 1, "first_above": 1, "select_in_runs": 2}


class _Portion:
    """Shares of this are scaled and paid from the real meter, so it needs no trust."""

    resumes_format_one = False  # which had no linked tables

    def __init__(self, meter: Meter, shares: Shares) -> None:
        self._meter, self._shares = meter, shares
        self._before = 1 - meter.left
        self.allowance = meter.allowance.part(shares)
        self.random = meter.random

    @property
    def left(self) -> Fraction:
        return 1 - (1 - self._meter.left - self._before) / self._shares.main

    def keys(self, counts: Any, share: Fraction) -> Any:
        return self._meter.keys(counts, share * self._shares.keys)

    def progress(self, done: float, total: float) -> None:
        self._meter.progress(0.9 * float(1 - self._meter.left), 1)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method, place = getattr(self._meter, name), _SPENDING[name]
        return lambda *given: method(*given[:place], Fraction(given[place]) * self._shares.main)


def portion(meter: Meter, share: Fraction, keys: Fraction = Fraction(0)) -> Meter:
    return cast(Meter, _Portion(meter, Shares(share, keys)))
