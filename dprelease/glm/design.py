"""What a fit must be told about its model: public facts, and how a row becomes its terms."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from dprelease.engines.base import Table

Floats = NDArray[np.float64]
Family = Literal["linear", "logistic", "poisson"]
INTERCEPT, NUMBER = -2, -1  # in `Shape.kinds`


class Matrix(NamedTuple):
    """A model's view of some rows. Where a row is not `usable`, its values are arbitrary."""

    terms: Floats  # one line for each coefficient, one column for each row
    response: Floats
    offset: Floats
    usable: NDArray[np.bool_]


class Design(Protocol):
    """A frozen dataclass, so that journals can digest it and workers can be sent it."""

    def matrix(self, rows: Table) -> Matrix:
        """Each row's values, in new arrays, from that row alone. It must not fail on any row."""


@dataclass(frozen=True)
class Shape:
    """The ranges only say where to start looking. Privacy rests on clipping, not on them."""

    family: Family
    kinds: NDArray[np.int64]  # INTERCEPT (first), NUMBER, or from 0 up a set of exclusive dummies
    low: Floats  # of each term, then of the response, then of exp(offset)
    high: Floats
    unit_rows: int | None = None  # the most rows in a record, or None if a record is a row


@dataclass(frozen=True)
class Pruned:
    """A design without some dummies, and without the rows of the levels that they stand for.

    Such rows mostly inform their own level's coefficient.
    """

    design: Design
    kept: NDArray[np.bool_]
    rare: NDArray[np.bool_]
    without_reference: tuple[NDArray[np.bool_], ...]  # sets in which a row must have a dummy

    def matrix(self, rows: Table) -> Matrix:
        terms, response, offset, usable = self.design.matrix(rows)
        usable = usable & ~terms[self.rare].any(axis=0)
        for members in self.without_reference:
            usable &= terms[members].any(axis=0)
        return Matrix(terms if self.kept.all() else terms[self.kept], response, offset, usable)

    def shape(self, whole: Shape) -> Shape:
        kept = np.append(self.kept, [True, True])
        return replace(
            whole, kinds=whole.kinds[self.kept], low=whole.low[kept], high=whole.high[kept]
        )

    @property
    def undetermined(self) -> NDArray[np.bool_]:
        """Without its reference, neither a set's coefficients nor the intercept mean anything."""
        lost = np.any([self.rare, *self.without_reference], axis=0)
        lost[0] |= bool(self.without_reference)
        return np.asarray(lost)


def mean_response(family: Family, predictor: Floats) -> Floats:
    if family == "linear":
        return predictor
    return np.asarray(expit(predictor) if family == "logistic" else np.exp(predictor.clip(max=60)))
