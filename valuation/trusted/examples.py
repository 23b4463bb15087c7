"""Encoded rows, and the pieces in which they are worked on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


# Matrices are worked on in pieces of this many entries, which fit a processor's cache.
PIECE = 1 << 16


def pieces(count: int, width: int, *, least: int = 8) -> list[slice]:
    """Slices of `count` lines, so that each piece of a matrix `width` wide stays small."""
    step = max(least, PIECE // max(width, 1))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


@dataclass(frozen=True)
class Examples:
    """Encoded rows. Labels are class numbers from 0, or real targets."""

    features: Array
    labels: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: slice | Array) -> Examples:
        return Examples(self.features[chosen], self.labels[chosen], self.weights[chosen])

    def __add__(self, other: Examples) -> Examples:
        return Examples(
            np.concatenate([self.features, other.features]),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.weights, other.weights]),
        )
