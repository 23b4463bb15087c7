"""From what a method found to the rows of the result."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dprelease.releases.patterns.task import Found, Space
from dprelease.releases.patterns.trusted.codes import Array

COLUMNS = ("pattern", "support", "low", "high")


def tabulate(spellings: Sequence[Any], supports: Array, lows: Array, highs: Array) -> pd.DataFrame:
    """Whole numbers of 0 or more, with each support inside its interval."""
    support = np.maximum(np.round(supports), 0)
    low, high = np.clip(np.round(lows), 0, support), np.maximum(np.round(highs), support)
    texts = pd.Series([json.dumps(each, ensure_ascii=False) for each in spellings], dtype="string")
    numbers = (np.minimum(part, 2**62).astype(np.int64) for part in (support, low, high))
    return pd.DataFrame(dict(zip(COLUMNS, [texts, *numbers], strict=True)))


def ranked(space: Space, found: Found, top: int) -> pd.DataFrame:
    """The `top` patterns, the shorter first among equals, less any that surely never occur."""
    lengths = np.array([space.length(pattern) for pattern in found.patterns], int)
    chosen = np.lexsort((lengths, -found.supports.round(3)))[:top]
    chosen = chosen[np.round(np.maximum(found.supports, 0) + found.margins)[chosen] > 0]
    chosen = chosen[np.argsort(lengths[chosen], kind="stable")]
    patterns = [found.patterns[at] for at in chosen]
    values, margins = found.supports[chosen], found.margins[chosen]
    places = {pattern: at for at, pattern in enumerate(patterns)}
    links = [
        (places[parent], child)
        for child, pattern in enumerate(patterns)
        for parent in space.parents(pattern)
        if parent in places
    ]
    spellings = [space.spelled(pattern) for pattern in patterns]
    table = tabulate(spellings, _consistent(values, links), values - margins, values + margins)
    return table.sort_values("support", ascending=False, kind="stable", ignore_index=True)


def _consistent(values: Array, links: list[tuple[int, int]]) -> Array:
    """Supports that never rise from parent to child, by moving each as little as the worst must.

    `links` are in order of their children, and parents come before children.
    """
    lowered, raised = values.copy(), values.copy()
    for parent, child in links:
        lowered[child] = min(lowered[child], lowered[parent])
    for parent, child in reversed(links):
        raised[parent] = max(raised[parent], raised[child])
    return np.asarray((lowered + raised) / 2)
