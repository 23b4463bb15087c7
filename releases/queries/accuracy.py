"""What error an epsilon buys, and what epsilon an error needs. Neither reads a row."""

import bisect
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from dprelease.errors import InputError
from dprelease.mechanisms.cost import exact
from dprelease.metering import Allowance
from dprelease.releases.queries.estimates import TOTALS
from dprelease.releases.queries.plan import QueryPlan
from dprelease.schema import fold
from dprelease.sql.aggregates import Aggregate

_GRID = range(900 * 12 + 1)  # numbers of three digits, from 1e-6 to 1e6


def describe(plan: QueryPlan, allowance: Allowance, group_size: float | None) -> dict[str, Any]:
    """The half-width of each aggregate's interval, under a key that says how to read it."""
    errors: dict[str, Any] = {}
    for aggregate, (margin, paid) in zip(plan.aggregates, plan.foresee(allowance), strict=True):
        if aggregate.kind == "quantile":
            key = "error_in_rank"
        elif aggregate.kind in TOTALS or group_size:
            key, margin = "error", _for_group(aggregate, margin, group_size)
        else:
            key = "error_times_rows_in_group"
        errors.setdefault(key + "_for_bounds_of_1" * paid, {})[aggregate.name] = margin
    if plan.keys:
        errors["key_threshold"] = plan.key_threshold(allowance)
    return errors


def least_epsilon(
    margins: Callable[[Fraction], list[tuple[float, bool]]],
    aggregates: list[Aggregate],
    error: float | Mapping[str, float],
    group_size: float | None,
) -> Fraction:
    """The least epsilon, to three digits, at which no margin is above what `error` asks."""
    names = [fold(aggregate.name) for aggregate in aggregates]
    given = error if isinstance(error, Mapping) else dict.fromkeys(names, error)
    wanted = {fold(str(name)): positive(limit, "An error") for name, limit in given.items()}
    if not wanted or wanted.keys() - names:
        raise InputError(f"Give an error for one or more of: {', '.join(names)}.")

    for name, (_, paid) in zip(names, margins(Fraction(1)), strict=True):
        if paid and name in wanted:
            raise InputError(
                f"The error of {name} depends on a bound that is yet to be paid for. Give "
                "--max-rows N, and `min` and `max` in the schema; or give epsilon."
            )

    def enough(index: int) -> bool:
        found = zip(names, aggregates, margins(_epsilon(index)), strict=True)
        return all(
            _for_group(aggregate, margin, group_size) <= wanted[name]
            for name, aggregate, (margin, _) in found
            if name in wanted
        )

    index = bisect.bisect_left(_GRID, True, key=enough)
    if index == len(_GRID):
        raise InputError("No epsilon up to 1,000,000 gives so small an error.")
    return _epsilon(index)


def overall(margins: list[tuple[float, bool]]) -> float:
    """One score for many errors, whatever their units: the mean of their logarithms."""
    return sum(math.log(margin + 1e-9) for margin, _ in margins) / max(1, len(margins))


def positive(amount: Any, what: str) -> float:
    if not 0 < exact(amount) < 1e100:
        raise InputError(f"{what} must be above 0 and below 1e100.")
    return float(exact(amount))


def _epsilon(index: int) -> Fraction:
    decade, digits = divmod(index, 900)
    return (100 + digits) * Fraction(10) ** (decade - 8)


def _for_group(aggregate: Aggregate, margin: float, group_size: float | None) -> float:
    if aggregate.kind in (*TOTALS, "quantile"):
        return margin
    if group_size is None:
        raise InputError(
            f"The error of {aggregate.name} depends on how many rows a group has, which is "
            "private. Give a guess, with --group-size or `group_size`."
        )
    return margin / group_size
