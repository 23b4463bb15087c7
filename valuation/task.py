"""What a valuation works on, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from dprelease.valuation.trusted.examples import Array, Examples


@dataclass(frozen=True)
class Task:
    """Training rows, who brings them, and the validation rows that a model is judged on."""

    train: Examples
    validation: Examples
    classes: int
    """The number of classes, or 0 for regression."""
    groups: Any = None
    """A sparse matrix of the weight that each group puts on each row. None: rows are players."""
    forgiving: bool = False
    """Whether rows that the model cannot be fitted to score as none do, in place of an error."""

    @property
    def players(self) -> int:
        return len(self.train) if self.groups is None else int(self.groups.shape[0])

    def holdings(self) -> Any:
        """The weight that each player puts on each row, as a sparse matrix."""
        if self.groups is not None:
            return self.groups
        rows = np.arange(len(self.train))
        return holdings_of(rows, len(rows), self.train.weights)

    def draw(self, size: int, random: np.random.Generator) -> Examples:
        """`size` training rows of weight 1, drawn with replacement in proportion to weight."""
        weights = self.train.weights
        drawn = self.train[random.choice(len(weights), size, p=weights / weights.sum())]
        return replace(drawn, weights=np.ones(size))


def holdings_of(owners: Array, players: int, weights: Array) -> Any:
    """The sparse matrix in which player `owners[i]` holds row i."""
    rows = np.arange(len(owners))
    return sparse.csr_array((weights, (owners, rows)), shape=(players, len(owners)), dtype=float)


@dataclass(frozen=True)
class Values:
    """One value per player."""

    values: Array
    std_errors: Array | None = None
    """The sampling error of each value, or None where nothing was sampled."""
    samples: int = 0
    converged: bool = True
    history: tuple[tuple[int, float], ...] = ()
    """Pairs of samples so far and the typical standard error over the typical value."""
