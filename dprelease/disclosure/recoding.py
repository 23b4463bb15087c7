"""What an anonymization method is given, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dprelease.disclosure.classes import Requirement
from dprelease.disclosure.columns import Column, Floats, Ints
from dprelease.disclosure.hierarchy import Hierarchy


@dataclass(frozen=True)
class Problem:
    """An anonymization task. It is feasible: the table as one class meets the requirement."""

    quasi: Sequence[Column]
    hierarchies: Mapping[str, Hierarchy]
    requirement: Requirement
    most_suppressed: int

    @property
    def rows(self) -> int:
        return len(self.quasi[0].codes)


@dataclass(frozen=True)
class Recoded:
    """A quasi-identifier's new text in each row that is kept, and the share of detail lost."""

    labels: NDArray[np.object_]
    loss: Floats

    @classmethod
    def spread(cls, labels: Sequence[str], loss: Floats, entry_of_row: Ints) -> "Recoded":
        return cls(np.array(labels, object)[entry_of_row], loss[entry_of_row])


@dataclass(frozen=True)
class Recoding:
    kept: Ints
    columns: Sequence[Recoded]
    levels: Sequence[int] | None = None  # where a whole column has one level of its hierarchy
