"""The options that every spend takes, and the allowance that they buy."""

import warnings
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypedDict

from dprelease.accounting import Budget
from dprelease.accounting.budget import MOST_EPSILON
from dprelease.errors import InputError, PrivacyWarning
from dprelease.ledger.status import float_at_most
from dprelease.mechanisms.cost import Cost, Number, exact, exact_text
from dprelease.metering import Allowance
from dprelease.metering.meter import Progress

if TYPE_CHECKING:
    from dprelease.release.procedure import Procedure

LARGE_EPSILON = 10
LEAST_EPSILON = Fraction(1, 10**9)
LEAST_DELTA = Fraction(1, 10**100)


class Remaining(Fraction):
    """An exact amount that can be passed on as `epsilon=`."""

    @property
    def epsilon(self) -> float:
        """The same as a float, rounded down."""
        return float_at_most(self)

    def __repr__(self) -> str:
        return exact_text(Fraction(self))

    __str__ = __repr__


class Terms(TypedDict, total=False):
    """Keyword arguments of every release function."""

    epsilon: Number | None  # this release, taken alone, is (epsilon, delta)-DP
    delta: Number | None  # used only by methods that need it; by default, its share of the budget's
    rho: Number | None  # in place of epsilon, for Gaussian noise
    name: str | None  # the same name and request return the stored result, at no cost
    purpose: str | None
    allocation: str | None
    dry_run: bool  # price it and estimate its error; read no row and spend nothing
    seed: int | None  # repeatable noise, on a data set registered as public
    progress: Progress | None
    call: Callable[[], Any] | None  # from a request: gives what `resume` needs to make it again


def allowance_for(plan: "Procedure[Any]", terms: Terms, budget: Budget) -> Allowance:
    epsilon, delta, rho = checked_amounts(terms)
    if rho is not None:
        if not plan.gaussian or plan.keys:
            raise InputError(f"This {plan.method} release is priced by epsilon, not by rho.")
        delta = budget.delta_for_rho(rho) if delta is None else delta
        return Allowance(Cost.concentrated(rho, delta), Cost(), gaussian=True)
    if epsilon is None:
        raise InputError("Give epsilon: how much of the budget this release may spend.")
    if not (plan.gaussian or plan.keys):
        return Allowance.pure(epsilon)
    delta = budget.default_delta(epsilon) if delta is None else delta
    if not delta:
        need = "finding keys privately" if plan.keys else f"method {plan.method}"
        raise InputError(
            f"This release has no delta, which {need} needs. Give the data set's budget a delta "
            "such as 1e-6, or "
            + (
                "list the values in the schema if they are public knowledge."
                if plan.keys
                else "choose auto."
            )
        )
    return Allowance.split(epsilon, delta, gaussian=plan.gaussian, keys=plan.keys)


def checked_amounts(terms: Terms) -> tuple[Fraction | None, Fraction | None, Fraction | None]:
    if unknown := terms.keys() - Terms.__optional_keys__:
        raise InputError(f"This release takes no option {', '.join(map(repr, sorted(unknown)))}.")
    given = terms.get("epsilon"), terms.get("delta"), terms.get("rho")
    epsilon, delta, rho = (None if value is None else exact(value) for value in given)
    if epsilon is not None and rho is not None:
        raise InputError("Give epsilon or rho, not both.")
    for name, value, least in (("epsilon", epsilon, LEAST_EPSILON), ("rho", rho, LEAST_EPSILON**2)):
        if value is not None and not least <= value <= MOST_EPSILON:
            raise InputError(
                f"{name} must be from {exact_text(least)} to {MOST_EPSILON:,}, "
                f"not {exact_text(value)}."
            )
    if delta and not LEAST_DELTA <= delta < 1:
        raise InputError(f"delta must be 0, or from 1e-100 to below 1, not {exact_text(delta)}.")
    return epsilon, delta, rho


def warn_if_large(epsilon: Fraction | None) -> None:
    if epsilon is not None and epsilon > LARGE_EPSILON:
        warnings.warn(
            f"Epsilon {float(epsilon):g} is above {LARGE_EPSILON}, and may protect very little.",
            PrivacyWarning,
            stacklevel=4,
        )
