"""What a fit must be told about its model. All of it is public."""

from dataclasses import dataclass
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


def mean_response(family: Family, predictor: Floats) -> Floats:
    if family == "linear":
        return predictor
    return np.asarray(expit(predictor) if family == "logistic" else np.exp(predictor.clip(max=60)))
