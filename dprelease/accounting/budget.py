"""A privacy budget, and the limits of the filters that enforce it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, TypeAlias

from dprelease.mechanisms.errors import InputError
from dprelease.mechanisms.renyi import epsilon_for, order_and_rho, rho_for
from dprelease.mechanisms.rounding import Number, exact, exact_text, positive, round_down

MOST_EPSILON = 1_000_000
MOST_DELTA = Fraction(1, 2)
# A zCDP budget has no delta of its own for conversions, so epsilons are read at this one.
READING_DELTA = Fraction(1, 10**6)

TotalName: TypeAlias = Literal["epsilon", "delta", "rho", "rho_delta"]
Limits: TypeAlias = dict[str, Fraction]  # by the name of a total, or by a Rényi order as text

# The basic filter's share of delta. The Rényi filter halves the rest: conversion, and thresholds.
_BASIC_SHARE = {"auto": Fraction(1, 2), "basic": Fraction(1), "zcdp": Fraction(0)}


@dataclass(frozen=True, init=False)
class Budget:
    """The guarantee for everything that is admitted, taken together.

    `Budget(epsilon, delta)` is (epsilon, delta)-DP. A history is admitted if all of it passes the
    basic filter (epsilons and deltas add) or all of it passes the Rényi filter. `mode` divides
    delta between them: "auto" evenly, "basic" all to the first, and "zcdp" all to the second.

    `Budget(rho=R)` is R-zCDP: rhos add. A `delta` makes it delta-approximate, which private key
    selection needs. Its `epsilon` is the one that R implies at a delta of 1e-6.

    >>> Budget(rho=0.5).to_json()
    {'rho': '0.5', 'delta': '0', 'mode': 'zcdp'}
    """

    epsilon: Fraction
    delta: Fraction
    mode: str
    rho: Fraction | None

    def __init__(
        self,
        epsilon: Number | None = None,
        delta: Number = 0,
        mode: str = "auto",
        *,
        rho: Number | None = None,
    ) -> None:
        mode, limit = str(mode).strip().lower(), rho if epsilon is None else epsilon
        if limit is None or not (epsilon is None or rho is None):
            raise InputError("Give a budget either an epsilon or a rho.")
        if not 0 < (size := exact(limit)) <= MOST_EPSILON:
            raise InputError(
                f"A budget's {'epsilon' if rho is None else 'rho'} is above 0 and at most "
                f"{MOST_EPSILON:,}, not {exact_text(size)}."
            )
        if not 0 <= (delta := exact(delta)) <= MOST_DELTA:
            raise InputError(
                f"A budget's delta is from 0 to 0.5, not {exact_text(delta)}. "
                "Choose it well below one over the number of people, such as 1e-6."
            )
        if mode not in _BASIC_SHARE:
            raise InputError(f"A budget's mode is one of {', '.join(_BASIC_SHARE)}; not {mode!r}.")
        if rho is not None and mode == "basic":
            raise InputError("Mode basic adds up epsilons, so it needs a budget in epsilon.")
        fields = {"epsilon": size, "delta": delta, "mode": mode, "rho": None}
        if rho is not None:
            implied = max(epsilon_for(size, READING_DELTA), READING_DELTA)
            fields |= {"epsilon": implied, "mode": "zcdp", "rho": size}
        self.__dict__.update(fields)

    @property
    def guarantee(self) -> tuple[Fraction, Fraction]:
        """An (epsilon, delta) that holds for everything admitted."""
        return self.epsilon, self.delta + (READING_DELTA if self.rho else 0)

    @cached_property
    def order(self) -> str | None:
        """The Rényi filter's one order, as exact text. None without it, or if rhos just add."""
        if self.rho or not self._renyi_delta:
            return None
        return exact_text(order_and_rho(self.epsilon, self._renyi_delta)[0])

    @property
    def basic_filter(self) -> Limits | None:
        """The limits on summed epsilon and delta. A zCDP budget has no such filter."""
        return None if self.rho else self.route_a

    @property
    def renyi_filter(self) -> Limits | None:
        """The limits on summed divergence over order, and on its delta. None if it has no delta."""
        limits = self.route_b
        return limits and {self.order or "rho": limits["rho"], "rho_delta": limits["rho_delta"]}

    @property
    def route_a(self) -> Limits:
        """The basic filter's limits, under their earlier name."""
        return {"epsilon": self.epsilon, "delta": self.delta * _BASIC_SHARE[self.mode]}

    @cached_property
    def route_b(self) -> Limits | None:
        """The Rényi filter's limits, as the rho and delta of approximate zCDP."""
        if self.rho:
            return {"rho": self.rho, "rho_delta": self.delta}
        rho = self._renyi_delta and rho_for(self.epsilon, self._renyi_delta)
        return {"rho": rho, "rho_delta": self._renyi_delta} if rho else None

    @property
    def _renyi_delta(self) -> Fraction:
        return self.delta * (1 - _BASIC_SHARE[self.mode]) / 2

    def default_delta(self, epsilon: Number) -> Fraction:
        """The delta for a release that names none: its share, so that both run out together."""
        available = self.route_a["delta"] or self.delta / 2
        if self.rho:
            available = self.delta or READING_DELTA
        return round_down(available * self._share(epsilon))

    def delta_for_rho(self, rho: Number) -> Fraction:
        """The delta at which to read the epsilon of a release that is given as rho."""
        amount, available = positive("rho", rho), self.route_a["delta"]
        whole = max(amount, available and rho_for(self.epsilon, available))
        return round_down(available * amount / whole)

    def portion(self, epsilon: Number) -> Budget:
        """A budget of `epsilon` with a like share of delta, so default deltas fit in both."""
        if self.rho:
            return Budget(epsilon, min(2 * self.default_delta(epsilon), MOST_DELTA))
        return Budget(epsilon, self.delta * self._share(epsilon), self.mode)

    def _share(self, epsilon: Number) -> Fraction:
        return min(Fraction(1), positive("epsilon", epsilon) / self.epsilon)

    def to_json(self) -> dict[str, str]:
        """The budget as exact text."""
        size = {"rho" if self.rho else "epsilon": exact_text(self.rho or self.epsilon)}
        return size | {"delta": exact_text(self.delta), "mode": self.mode}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Budget:
        """Read what `to_json` wrote."""
        try:
            return cls(**stored)
        except TypeError as error:
            raise InputError("A budget has an epsilon or a rho, a delta and a mode.") from error

    def __repr__(self) -> str:
        return f"Budget({', '.join(f'{name}={text!r}' for name, text in self.to_json().items())})"
