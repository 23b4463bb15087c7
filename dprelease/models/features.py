"""How rows become a model's features. All of it is public."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.glm.design import NUMBER, Floats, Matrix

LABEL = "label"  # the column of a caller's own classes


@dataclass(frozen=True)
class Features:
    """Numbers scaled to [0, 1], and one-hot categories. A null is all zeros."""

    # A number's bounds, or how many values a category has.
    columns: Mapping[str, tuple[float, float] | int]
    label: str | None = None
    classes: NDArray[np.int64] | None = None  # the class of each of the label's codes, or −1

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, *filter(None, [self.label])]))

    @property
    def kinds(self) -> NDArray[np.int64]:
        """For each feature, `NUMBER` or the position of its category."""
        return np.concatenate(
            [
                [place] * form if isinstance(form, int) else [NUMBER]
                for place, form in enumerate(self.columns.values())
            ]
        )

    @property
    def class_count(self) -> int:
        return 1 if self.classes is None else int(self.classes.max()) + 1

    def values(self, rows: Table) -> Floats:
        """One line for each feature, one column for each row."""
        lines: list[Any] = []
        for name, form in self.columns.items():
            cells = rows.columns[name]
            if isinstance(form, int):
                part = np.equal.outer(np.arange(form), cells)
            else:
                part = ((cells - float(form[0])) / (form[1] - form[0] or 1)).clip(0, 1)[None]
            lines.append(np.where(rows.nulls.get(name, False), 0.0, part))
        return np.vstack(lines)

    def labels(self, rows: Table) -> NDArray[np.int64]:
        if self.label is None or self.classes is None:
            return np.zeros(len(rows), dtype=np.int64)
        return np.asarray(self.classes[rows.columns[self.label]])


@dataclass(frozen=True)
class OneAgainstRest:
    """The design of a logistic fit for one class."""

    features: Features
    kept: NDArray[np.bool_]  # of the intercept and the features
    positive: int
    shift: Floats  # added to the features

    def matrix(self, rows: Table) -> Matrix:
        labels = self.features.labels(rows)
        values = self.features.values(rows) + self.shift[:, None]
        terms = np.vstack([np.ones(len(rows)), values])[self.kept]
        return Matrix(terms, (labels == self.positive) * 1.0, np.zeros(len(rows)), labels >= 0)
