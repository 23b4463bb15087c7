"""The (epsilon, delta) of mechanisms whose costs were fixed together, by their privacy loss.

**What is composed.** Fix two neighbours. A mechanism that is (ε, δ)-DP, interactive or not, can be
simulated from one draw of randomized response at ε that gives the truth away with probability δ
(Kairouz, Oh and Viswanath 2015; Lyu 2022). So let all those draws be made first. They have a loss
S = Σ ±εᵢ, and given them the rest is ρ-zCDP for the summed ρ, in whatever order the steps run. Then

    δ(ε) ≤ Σδᵢ + E[g(ε − S)]

where g(x) bounds the delta of the zCDP part at any real epsilon x. It is (1 − eˣ)₊ if ρ = 0, and
else the least over λ > 0 of exp(λ(λ + 1)ρ − λx)·c(λ), with c(λ) = λ^λ/(1 + λ)^(1 + λ).

**Row-linear.** Scale every εᵢ by at most t ≤ 1 and ρ by at most t²: the result holds at (tε, δ).
Write the new loss as tS. This S is stochastically smaller than the old one, since each sign is
less often right. And the new g(tx) is at most the old g(x), which falls in x: take λ/t for λ, and
note that c falls. With no εᵢ, this is the row-linear weight of Gaussian noise. ∎

**Rounding outward.** Losses lie on a lattice. An εᵢ between two points a and b is replaced by a
public coin's choice of a or b, weighted to flip the answer no more often than εᵢ does. Forgetting
the coin gives back εᵢ, so this only adds loss. Tails that are cut off count as given away. Arrays
meet only IEEE additions and multiplications of positive numbers, in a fixed order, so every machine
gets the same bits. None meets more than 1e7 of them, so `_SLACK` covers their rounding.

Ledgers store prices from here, and are verified against it: a change may only tighten it.
"""

import math
from collections import Counter
from collections.abc import Callable
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dprelease.mechanisms.renyi import WIDE
from dprelease.mechanisms.rounding import root_below, round_down, round_up, to_decimal

Floats = NDArray[np.float64]

_SLACK = 1e-8
_NEGLIGIBLE = 1e-30  # the mass of a lattice point that is cut off
_POINTS = 256  # in a likely price, for each square root of the number of steps


class LossDistribution:
    """Randomized responses at `epsilons`, then `rho`-zCDP, then a chance `leak` of no privacy."""

    def __init__(self, epsilons: tuple[Fraction, ...], rho: Fraction, leak: Fraction) -> None:
        counts = Counter(epsilons)
        variance = sum((n * round_up(e) ** 2 for e, n in counts.items()), Fraction(0))
        added = sum(n * round_up(e) for e, n in counts.items())
        likely = min(_likely(variance + 2 * rho), added + _likely(2 * rho))
        self._step = round_down(likely / (_POINTS * math.isqrt(max(len(epsilons), 400))), 2)
        # Equal epsilons need no rounding, and only every `stride`-th point.
        self._stride = max(1, min(counts) // self._step) if len(counts) == 1 else 1
        if self._stride > 1:
            self._step = min(counts) / self._stride
        self._masses, self._lowest, cut = _convolved(counts, self._step * self._stride)
        self._certain = leak + Fraction(cut * _NEGLIGIBLE * 2)
        highest = (self._lowest + 1) * self._stride + len(self._masses) * self._stride
        self._most = highest + math.ceil(2 * _likely(2 * rho) / self._step)
        # g at every epsilon from 0 to `_most`, less every loss.
        self._first = -highest
        self._g = _g(rho, self._step, self._first, self._most - self._lowest * self._stride + 1)

    def delta(self, epsilon: Fraction) -> Fraction:
        """An upper bound on delta at this epsilon."""
        start = min(epsilon // self._step, self._most) - self._lowest * self._stride - self._first
        terms = self._masses * self._g[start :: -self._stride][: len(self._masses)]
        return self._certain + Fraction(float(np.cumsum(terms)[-1]) * (1 + _SLACK) + 1e-290)

    def epsilon(self, allowed: Callable[[Fraction], Fraction]) -> Fraction | None:
        """The least epsilon on the lattice whose delta is at most `allowed(epsilon)`, if any."""

        def holds(point: int) -> bool:
            return self.delta(point * self._step) <= allowed(point * self._step)

        low, high = 0, self._most
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if holds(middle) else (middle, high)
        return round_up(high * self._step) if holds(high) else None


loss_distribution = lru_cache(maxsize=64)(LossDistribution)


def _likely(variance: Fraction) -> Fraction:
    """A loss that is rarely passed: the mean and six standard deviations."""
    return variance / 2 + 6 * root_below(variance)


def _convolved(counts: Counter[Fraction], step: Fraction) -> tuple[Floats, int, int]:
    """The masses of the summed loss, the lattice point of the first, and how many were cut off."""
    masses, lowest, cut = np.ones(1), 0, 0
    for epsilon in sorted(counts):
        atoms = _atoms(epsilon, step)
        reach = max(point for point, _ in atoms)
        for _ in range(counts[epsilon]):
            wider = np.zeros(len(masses) + 2 * reach)
            for point, mass in atoms:
                wider[reach + point : reach + point + len(masses)] += mass * masses
            kept = wider > _NEGLIGIBLE
            first, stop = int(kept.argmax()), len(wider) - int(kept[::-1].argmax())
            masses, lowest = wider[first:stop], lowest - reach + first
            cut += len(wider) - len(masses)
    return masses, lowest, cut


def _atoms(epsilon: Fraction, step: Fraction) -> list[tuple[int, float]]:
    """The lattice points, with their masses, of a loss that dominates randomized response."""
    below, above = epsilon // step, -(-epsilon // step)
    with localcontext(WIDE):
        low, high = _flip(below * step), _flip(above * step)
        weight = Decimal(1)
        if above > below:
            weight = min(weight, (low - _flip(epsilon)) / (low - high) + Decimal("1e-20"))
        return [
            (sign * point, float(share * chance))
            for point, share, flip in ((below, 1 - weight, low), (above, weight, high))
            for sign, chance in ((1, 1 - flip), (-1, flip))
            if share
        ]


@lru_cache(maxsize=4096)
def _flip(epsilon: Fraction) -> Decimal:
    return WIDE.divide(1, WIDE.add(1, WIDE.exp(to_decimal(epsilon, WIDE))))


def _g(rho: Fraction, step: Fraction, first: int, stop: int) -> Floats:
    """Upper bounds on g at the lattice points from `first`, which is negative, up to `stop`."""
    bounds = np.ones(stop - first)
    with localcontext(WIDE):
        spacing, size = to_decimal(step, WIDE), to_decimal(rho, WIDE)
        if not rho:
            ratio = float((-spacing).exp())
            bounds[:-first] += _SLACK - np.cumprod(np.full(-first, ratio))[::-1]
            bounds[-first:] = 0
            return bounds
        slope = 12 / (2 * size).sqrt()
        for _ in range(160):  # values of λ
            log_c = slope * slope.ln() - (1 + slope) * (1 + slope).ln()
            log_at_zero = slope * (slope + 1) * size + log_c
            start = max(first, math.ceil(log_at_zero / (slope * spacing)))
            if start < stop:
                # Past e^-200 the bound stays level, so that nothing underflows.
                falling = min(stop - start, int(200 / (slope * spacing)) + 1)
                curve = np.full(falling, float((-slope * spacing).exp()))
                curve[0] = float(max(log_at_zero - slope * spacing * start, Decimal(-400)).exp())
                part = bounds[start - first :][:falling]
                np.minimum(part, np.cumprod(curve), out=part)
            slope /= Decimal("1.05") if slope * slope * size > 1 else Decimal("1.25")
    return np.minimum.accumulate(bounds)  # g falls
