"""What each row adds to the sums of a query: whole numbers, of a known greatest size.

Rows are rounded before they are summed, so the order of the rows cannot change a total.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import reduce

from dprelease.sql.terms import Term, call, form, real, whole
from dprelease.sql.values import case, convert, is_known, junction


@dataclass(frozen=True)
class Factor:
    """A number, clamped and scaled to u in [0, 1]. Of degree 0, it only has to be known."""

    term: Term
    low: float = 0
    high: float = 1
    degree: int = 0


@dataclass(frozen=True)
class Powers:
    """A count and sums of powers, measured together for the price of one.

    A row adds `per_row` times the terms of the product of ((1 − u) + u)^degree over the factors,
    one to each cell. None is negative and they sum to 1 (Kulesza, Suresh and Wang 2024). Each is
    rounded down, and their rounding errors come to far less than 1 / `per_row`, so the cells sum to
    at most `per_row`. A row with a null adds that to a last cell if `nulls`, and otherwise nothing.
    """

    factors: tuple[Factor, ...]
    per_row: int
    nulls: bool = False

    def __post_init__(self) -> None:
        if self.per_row > 2**44 or not all(0 < f.high - f.low < math.inf for f in self.factors):
            raise ValueError("the cells could add up to more than one row")

    def cells(self, share: Term | None) -> list[Term]:
        """`share`, from 0 to 1, scales the row."""
        known = junction("AND", [is_known(factor.term) for factor in self.factors])
        weights = [real(self.per_row), *([share] if share else [])]

        def cell(parts: list[Term]) -> Term:
            if not parts and not share:
                return whole(self.per_row)
            product = reduce(lambda a, b: call("*", "float", a, b), [*weights, *parts])
            return call("to integer", "integer", call("floor", "float", product))

        choices = itertools.product(*map(_bernstein, self.factors))
        cells = [
            case([(known, cell([p for parts in chosen for p in parts]))]) for chosen in choices
        ]
        return cells + [case([(known, whole(0))], cell([]))] * self.nulls

    def unweighted_totals(self) -> list[Term]:
        """The sums of `cells`, where the first takes what the others leave of a row's `per_row`.

        That is never negative, and it comes from a count, which the engine finds far sooner.
        """
        rows = call("count", "integer", whole(1))
        known = rows
        if self.factors:
            tests = junction("AND", [is_known(factor.term) for factor in self.factors])
            one, *more = (factor.term for factor in self.factors)
            known = call("count", "integer", case([(tests, whole(1))]) if more else one)
        others = replace(self, nulls=False).cells(None)[1:]
        sums = [call("sum", "integer", cell) for cell in others]
        first = form("CAST({0} AS {wide}) * {1}", known, whole(self.per_row))
        first = reduce(lambda rest, part: form("{0} - COALESCE({1}, 0)", rest, part), sums, first)
        missing = form("CAST({0} - {1} AS {wide}) * {2}", rows, known, whole(self.per_row))
        return [first, *sums, *[missing] * self.nulls]


@dataclass(frozen=True)
class Amount:
    """A row adds its number in whole `step`s, clamped to ±`per_row` of them."""

    term: Term
    step: float
    per_row: int

    def cells(self, share: Term | None) -> list[Term]:
        steps = self.term
        if share or self.step != 1 or steps.kind == "float":
            held = _clamped(steps, -self.per_row * self.step, self.per_row * self.step)
            scale = call("*", "float", share, real(1 / self.step)) if share else real(1 / self.step)
            steps = call(
                "to integer", "integer", call("round", "float", call("*", "float", held, scale))
            )
        return [call("clamp", "integer", steps, whole(-self.per_row), whole(self.per_row))]


@dataclass(frozen=True)
class Distinct:
    """Each of a unit's values of `term` in a group adds `per_row`. With `once`, only one does."""

    term: Term
    per_row: int
    once: bool


Vector = Powers | Amount | Distinct


def totals(vector: Vector, share: Term | None, weight: Term | None) -> list[Term]:
    """The aggregates that give a vector's cells for the rows of one unit in one group."""
    if isinstance(vector, Distinct):
        if vector.once:
            return [
                call("max", "integer", *Powers((Factor(vector.term),), vector.per_row).cells(share))
            ]
        each = call("max", "integer", *Powers((), vector.per_row).cells(share))
        return [form("CAST(COUNT(DISTINCT {0}) AS {wide}) * {1}", vector.term, each)]
    if isinstance(vector, Powers) and share is None and weight is None:
        return vector.unweighted_totals()
    cells = vector.cells(share)
    if weight is not None:
        cells = [form("CAST({0} AS {wide}) * {1}", cell, weight) for cell in cells]
    return [call("sum", "integer", cell) for cell in cells]


def _clamped(term: Term, low: float, high: float) -> Term:
    return call("clamp", "float", convert(term, "float"), real(low), real(high))


def _bernstein(factor: Factor) -> list[list[Term]]:
    """For each term of the expansion, the numbers to multiply. A null is dealt with elsewhere."""
    if not factor.degree:
        return [[]]
    above = convert(factor.term, "float")
    above = call("-", "float", above, real(factor.low)) if factor.low else above
    # A guarded division takes the engine as long as all the rest. The clamp bounds u either way.
    scaled = call("*", "float", above, real(min(1 / (factor.high - factor.low), 1e300)))
    u = call("least", "float", call("greatest", "float", scaled, real(0)), real(1))
    rest, degree = call("-", "float", real(1), u), factor.degree
    return [
        [real(math.comb(degree, k))] * (0 < k < degree) + [u] * k + [rest] * (degree - k)
        for k in range(degree + 1)
    ]
