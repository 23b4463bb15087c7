"""Encoded rows, and the pieces in which they are worked on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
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
    frame: Any = None
    """The same rows' features as a DataFrame, for a model that takes columns by name."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: slice | Array) -> Examples:
        frame = None if self.frame is None else self.frame.iloc[chosen]
        return Examples(self.features[chosen], self.labels[chosen], self.weights[chosen], frame)

    def __add__(self, other: Examples) -> Examples:
        return Examples(
            np.concatenate([self.features, other.features]),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.weights, other.weights]),
            None if self.frame is None else pd.concat([self.frame, other.frame]),
        )
