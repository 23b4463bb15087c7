"""From what a method found to the rows of the result."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dprelease.releases.patterns.task import Found, Space
from dprelease.releases.patterns.trusted.codes import Array

COLUMNS = ("pattern", "support", "low", "high")


def whole(supports: Array) -> Array:
    return np.asarray(np.clip(np.round(supports), 0, 2**62).astype(np.int64))


def tabulate(spellings: Sequence[Any], supports: Array, lows: Array, highs: Array) -> pd.DataFrame:
    """Whole numbers of 0 or more, with each support inside its interval."""
    support = whole(supports)
    low, high = np.minimum(whole(lows), support), np.maximum(whole(highs), support)
    texts = pd.Series([json.dumps(each, ensure_ascii=False) for each in spellings], dtype="string")
    return pd.DataFrame(dict(zip(COLUMNS, [texts, support, low, high], strict=True)))


def ranked(space: Space, found: Found, top: int) -> tuple[Found, Array]:
    """The `top` patterns, the shorter first among equals, less any that surely never occur,
    and their supports for print.
    """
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
    return Found(patterns, values, margins), whole(_consistent(values, links))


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
