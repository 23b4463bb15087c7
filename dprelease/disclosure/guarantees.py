"""What a guarantee means for an attacker, and the same guarantee in other terms."""

import math
from dataclasses import dataclass
from fractions import Fraction

from dprelease.disclosure.arguments import check_positive, check_share, check_whole
from dprelease.errors import InputError
from dprelease.mechanisms.cost import Cost, exact, rho_for, round_down, round_up

LARGEST_EPSILON = 1_000_000


def advantage_at(epsilon: float, delta: float = 0.0) -> float:
    """The most by which a membership test's true positive rate exceeds its false positive rate."""
    return delta + (1 - delta) * math.tanh(epsilon / 2)


def true_positive_at(epsilon: float, false_positive: float, delta: float = 0.0) -> float:
    """The best true positive rate of a membership test (Kairouz, Oh and Viswanath, 2015)."""
    growth = math.exp(min(epsilon, 700))
    return min(1, growth * false_positive + delta, 1 - (1 - delta - false_positive) / growth)


def posterior_at(epsilon: float, prior: float) -> float:
    """How far a belief about one unit can rise under pure differential privacy."""
    return prior / (prior + (1 - prior) * math.exp(-epsilon))


def at_most(value: float | Fraction) -> str:
    """An upper limit, rounded down to four digits so that it can be typed as it is shown."""
    return f"{float(round_down(exact(value), 4)):.7g}"


def at_least(value: float | Fraction) -> str:
    """A cost or a lower limit, rounded up to four digits."""
    return f"{float(round_up(exact(value), 4)):.7g}"


@dataclass(frozen=True)
class Guarantee:
    """(epsilon, delta)-DP, and the rho of the zCDP that holds too (None if none does)."""

    epsilon: float
    delta: float
    rho: float | None

    @property
    def advantage(self) -> float:
        return advantage_at(self.epsilon, self.delta)

    def __str__(self) -> str:
        if self.delta >= 1:
            return f"Delta grows to 1, so epsilon {at_least(self.epsilon)} promises nothing."
        lines = [
            f"The guarantee is epsilon {at_least(self.epsilon)}, delta {at_least(self.delta)}."
        ]
        if self.rho is not None:
            lines.append(f"It is also zCDP with rho {at_least(self.rho)}.")
        if self.delta:
            allowed = at_most(rho_for(self.epsilon, self.delta)) if self.epsilon else "0"
            lines.append(f"Any zCDP release with rho up to {allowed} gives this guarantee.")
        caught = true_positive_at(self.epsilon, 0.01, self.delta)
        lines += [
            "Asked whether someone is in the data, at even odds, the best attacker is right at "
            f"most {(1 + self.advantage) / 2:.1%} of the time; a coin gets 50%.",
            f"A test that wrongly accuses 1% of outsiders finds at most {caught:.1%} of members.",
        ]
        if not self.delta:
            lines.append(
                f"A suspicion of 1% can rise to {posterior_at(self.epsilon, 0.01):.1%}, and one of "
                f"50% to {posterior_at(self.epsilon, 0.5):.1%}."
            )
        return "\n".join(lines)


def convert(
    *,
    epsilon: float | None = None,
    rho: float | None = None,
    delta: float = 0.0,
    group: int = 1,
    attributes: int = 1,
    replace: bool = False,
) -> Guarantee:
    """Restate a guarantee for groups, several attributes or replacement, or from zCDP.

    Parameters
    ----------
    epsilon : float, optional
        The given guarantee, with `delta`.
    rho : float, optional
        The given guarantee in zCDP, in place of `epsilon`.
    delta : float
        The given delta or, with `rho`, the delta at which the result is read.
    group : int
        The result covers this many units together.
    attributes : int
        The given guarantee covers a change to one attribute, and the result a change to this many.
    replace : bool
        The result covers changing a unit's values, which is one removal and one addition.

    Examples
    --------
    >>> from dprelease import disclosure
    >>> float(disclosure.convert(epsilon=0.5, group=4).epsilon)
    2.0
    """
    check_share("delta", delta, zero=True)
    check_whole("group", group)
    check_whole("attributes", attributes)
    steps = group * attributes * (2 if replace else 1)
    if epsilon is not None and rho is None:
        _check_loss("epsilon", epsilon)
        cost = (Cost.approximate(epsilon, delta) if delta else Cost.pure(epsilon)).for_group(steps)
    elif rho is not None and epsilon is None:
        _check_loss("rho", rho)
        if not delta:
            raise InputError("zCDP has an epsilon only at some delta. Give one, such as 1e-6.")
        cost = Cost.concentrated(exact(rho) * steps**2, delta)
    else:
        raise InputError("Give either epsilon or rho.")
    return Guarantee(
        float(cost.epsilon or 0), float(cost.delta), None if cost.rho_delta else float(cost.rho)
    )


def _check_loss(name: str, value: float) -> None:
    check_positive(name, value)
    if value > LARGEST_EPSILON:
        raise InputError(f"{name} can be at most {LARGEST_EPSILON:,}, not {value}.")
