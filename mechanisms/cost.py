"""What a mechanism costs, in exact fractions.

A `Cost` is a list of facts about what ran. Three labels are priced from them, each true on its own:
(epsilon, delta)-DP, `rho_delta`-approximate `rho`-zCDP, and a Rényi divergence at any order, with
the same `rho_delta`. Every machine prices the same facts alike, rounding up.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from dprelease.mechanisms import renyi
from dprelease.mechanisms.errors import InputError
from dprelease.mechanisms.renyi import epsilon_for, rho_for
from dprelease.mechanisms.rounding import (
    Number,
    checked_delta,
    exact,
    exact_text,
    exp_above,
    ln_above,
    positive,
    round_down,
    round_up,
)

__all__ = [
    "Cost", "Number", "epsilon_for", "exact", "exact_text", "exp_above", "rho_for", "round_down",
    "round_up",
]  # fmt: skip

_ZERO = Fraction(0)


class _Price(NamedTuple):
    epsilon: Fraction | None
    delta: Fraction
    rho: Fraction
    rho_delta: Fraction

    @property
    def response(self) -> Fraction | None:
        """The epsilon of the randomized response that dominates it, but for `rho_delta`."""
        return self.epsilon if self.delta <= self.rho_delta else None


def _pure(epsilon: Fraction) -> _Price:
    return _approximate(epsilon, _ZERO)


def _bounded_range(epsilon: Fraction) -> _Price:
    return _pure(epsilon)._replace(rho=epsilon**2 / 8)


def _approximate(epsilon: Fraction, delta: Fraction) -> _Price:
    return _Price(positive("epsilon", epsilon), checked_delta(delta), epsilon**2 / 2, delta)


def _gaussian(epsilon: Fraction, delta: Fraction) -> _Price:
    return _Price(epsilon, delta, rho_for(epsilon, delta), _ZERO)


def _concentrated(rho: Fraction, delta: Fraction) -> _Price:
    epsilon = epsilon_for(rho, delta) if delta else None
    return _Price(epsilon, delta, positive("rho", rho), _ZERO)


def _dp_sgd(
    noise_multiplier: Fraction, sampling_rate: Fraction, steps: Fraction, delta: Fraction
) -> _Price:
    if steps < 1 or steps.denominator != 1:
        raise InputError(f"steps is a whole number from 1 up, not {exact_text(steps)}.")
    training = positive("The noise multiplier", noise_multiplier), _rate(sampling_rate), steps
    epsilon = renyi.dp_sgd_epsilon(*training, delta) if checked_delta(delta) else None
    return _Price(epsilon, delta, steps / (2 * noise_multiplier**2), _ZERO)


def _rate(rate: Fraction) -> Fraction:
    if not 0 < rate <= 1:
        raise InputError(f"A sampling rate is above 0 and at most 1, not {exact_text(rate)}.")
    return rate


def _group(size: Fraction, of: Cost) -> _Price:
    if size < 1 or size.denominator != 1:
        raise InputError(f"A group has a whole number of units, from 1; not {exact_text(size)}.")
    epsilon, delta = None if of.epsilon is None else size * of.epsilon, size * of.delta
    if epsilon and of.epsilon and of.delta:
        step = max(1 / exp_above(-min(of.epsilon, Fraction(2000))) - 1, of.epsilon)
        growth = (exp_above(epsilon) - 1) / step if epsilon < 2000 else 1 / of.delta
        delta = round_up(of.delta * growth)
    delta = min(delta, Fraction(1))
    if not of.rho_delta:
        return _Price(epsilon, delta, size**2 * of.rho, _ZERO)
    # Approximate zCDP has no group rule of its own, so this label follows from the linear one.
    if epsilon is None:
        return _Price(None, delta, size**2 * of.rho, Fraction(1))
    return _Price(epsilon, delta, epsilon**2 / 2, delta)


def _subsampled(rate: Fraction, of: Cost) -> _Price:
    _rate(rate)
    if of.epsilon is None:
        raise InputError("Subsampling amplifies (epsilon, delta): give the zCDP cost a delta.")
    discount = ln_above(rate + (1 - rate) * exp_above(-min(of.epsilon, Fraction(2000))))
    epsilon = min(of.epsilon, round_up(of.epsilon + discount))
    return _Price(epsilon, rate * of.delta, epsilon**2 / 2, rate * of.delta)


# Ledgers store these names: a kind keeps its meaning for ever.
_KINDS: dict[str, Callable[..., _Price]] = {
    "pure": _pure,
    "bounded_range": _bounded_range,
    "approximate": _approximate,
    "gaussian": _gaussian,
    "concentrated": _concentrated,
    "dp_sgd": _dp_sgd,
    "group": _group,
    "subsampled": _subsampled,
}


class _Fact(NamedTuple):
    kind: str
    parameters: tuple[tuple[str, Fraction | Cost], ...]
    price: _Price

    def divergence(self, order: Fraction) -> Fraction:
        concentrated = order * self.price.rho
        if self.kind == "dp_sgd":
            given: dict[str, Any] = {n: v for n, v in self.parameters if n != "delta"}
            return min(concentrated, renyi.dp_sgd_divergence(**given, order=order))
        if (epsilon := self.price.response) is not None:
            return min(concentrated, renyi.pure_divergence(epsilon, order))
        return concentrated


def _fact(kind: str, **given: Number | Cost) -> _Fact:
    values = {name: v if isinstance(v, Cost) else exact(v) for name, v in sorted(given.items())}
    return _Fact(kind, tuple(values.items()), _KINDS[kind](**values))


@dataclass(frozen=True)
class Cost:
    """The privacy cost of one or more mechanisms. `Cost()` is free, and `+` composes.

    `epsilon` (None if no finite one is claimed) and `delta` are the linear label; `rho` and
    `rho_delta` are the zCDP label. They cannot be set: they follow from the facts.
    """

    _facts: tuple[_Fact, ...] = field(default=(), repr=False)
    epsilon: Fraction | None = field(init=False)
    delta: Fraction = field(init=False)
    rho: Fraction = field(init=False)
    rho_delta: Fraction = field(init=False)

    def __post_init__(self) -> None:
        if not isinstance(self._facts, tuple):
            raise InputError("Build a cost with Cost.pure(epsilon) or another named constructor.")
        for name in _Price._fields:
            parts = [getattr(fact.price, name) for fact in self._facts]
            finite = all(part is not None for part in parts)
            object.__setattr__(self, name, sum(parts, _ZERO) if finite else None)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:  # fractions are slow to hash
        return hash((self.delta, self.rho))

    @classmethod
    def pure(cls, epsilon: Number) -> Cost:
        """An epsilon-DP mechanism, which is epsilon²/2-zCDP (Bun and Steinke 2016)."""
        return cls((_fact("pure", epsilon=epsilon),))

    @classmethod
    def bounded_range(cls, epsilon: Number) -> Cost:
        """The exponential mechanism: epsilon²/8 (Cesar and Rogers 2021). Not permute-and-flip."""
        return cls((_fact("bounded_range", epsilon=epsilon),))

    @classmethod
    def approximate(cls, epsilon: Number, delta: Number) -> Cost:
        """An (epsilon, delta)-DP mechanism, which is delta-approximate epsilon²/2-zCDP."""
        return cls((_fact("approximate", epsilon=epsilon, delta=delta),))

    @classmethod
    def gaussian(cls, epsilon: Number, delta: Number) -> Cost:
        """A mechanism that is `rho_for(epsilon, delta)`-zCDP."""
        return cls((_fact("gaussian", epsilon=epsilon, delta=delta),))

    @classmethod
    def concentrated(cls, rho: Number, delta: Number = 0) -> Cost:
        """A rho-zCDP mechanism. `delta` only sets the point at which its linear label is read."""
        return cls((_fact("concentrated", rho=rho, delta=delta),))

    @classmethod
    def dp_sgd(
        cls, noise_multiplier: Number, sampling_rate: Number, steps: Number, delta: Number = 0
    ) -> Cost:
        """Training by DP-SGD, where each step takes each *unit* independently at `sampling_rate`.

        The noise is `noise_multiplier` times the norm that a unit's gradient is clipped to.
        Shuffled batches of a fixed size are not covered. `delta` is as for `concentrated`.
        """
        given = {"noise_multiplier": noise_multiplier, "sampling_rate": sampling_rate}
        return cls((_fact("dp_sgd", **given, steps=steps, delta=delta),))

    def divergence(self, order: Number) -> Fraction:
        """The Rényi divergence of an order above 1, rounded up, but for `rho_delta`."""
        if (alpha := exact(order)) <= 1:
            raise InputError(f"A Rényi order is above 1, not {exact_text(alpha)}.")
        return sum((fact.divergence(alpha) for fact in self._facts), _ZERO)

    def parts(self) -> tuple[list[Fraction], Fraction]:
        """Epsilons of randomized responses and a rho that dominate it, but for `rho_delta`."""
        prices = [fact.price for fact in self._facts]
        rho = sum((price.rho for price in prices if price.response is None), _ZERO)
        return [price.response for price in prices if price.response], rho

    @property
    def scales_by_row(self) -> bool:
        """Whether a part of a unit's rows is proved to pay only that part of every label."""
        return all(fact.kind != "dp_sgd" for fact in self._facts)

    @classmethod
    def total(cls, costs: Iterable[Cost]) -> Cost:
        """The sum of many costs."""
        return cls(tuple(fact for cost in costs for fact in cost._facts))

    def __add__(self, other: Cost) -> Cost:
        if not isinstance(other, Cost):
            return NotImplemented
        return Cost(self._facts + other._facts) if other._facts else self

    def for_group(self, size: int) -> Cost:
        """The cost to `size` units taken together. Replacing one unit is the case of 2."""
        if exact(size) == 1:
            return self
        return Cost(tuple(_fact("group", size=size, of=Cost((fact,))) for fact in self._facts))

    def subsampled(self, rate: Number) -> Cost:
        """The cost on a fresh, secret sample that keeps each *unit* independently at `rate`."""
        return self if exact(rate) == 1 else Cost((_fact("subsampled", rate=rate, of=self),))

    def to_json(self) -> list[dict[str, Any]]:
        """The facts, such as `[{"kind": "pure", "epsilon": "0.1"}]`."""
        return [
            {"kind": fact.kind}
            | {n: v.to_json() if isinstance(v, Cost) else exact_text(v) for n, v in fact.parameters}
            for fact in self._facts
        ]

    @classmethod
    def from_json(cls, facts: Iterable[Mapping[str, Any]]) -> Cost:
        """Price stored facts again."""
        try:
            parsed: list[dict[str, Any]] = [
                {n: cls.from_json(v) if n == "of" else v for n, v in fact.items()} for fact in facts
            ]
            return cls(tuple(_fact(**fact) for fact in parsed))
        except (AttributeError, KeyError, TypeError, RecursionError) as error:
            raise InputError("This is not a list of cost facts that this version knows.") from error
