"""How patterns are written as integers, and ranked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


Pattern = tuple[int, ...]


def best(values: Array, count: int) -> Array:
    """The positions of the `count` largest values, largest first. Earlier ones win ties."""
    if len(values) > count:
        among = np.flatnonzero(values >= np.partition(values, -count)[-count])
        return among[np.argsort(-values[among], kind="stable")[:count]]
    return np.argsort(-values, kind="stable")


WIDTH = 5


Edge = tuple[int, ...]


def edges_of(pattern: Pattern) -> list[Edge]:
    return [pattern[start : start + WIDTH] for start in range(0, len(pattern), WIDTH)]


def labels_of(edges: Sequence[Edge]) -> dict[int, int]:
    return {node: label for a, b, one, _, other in edges for node, label in ((a, one), (b, other))}


def seed_number(low: Any, high: Any, bond: Any, bond_count: int) -> Any:
    """The number of the edge whose ends have the labels `low` ≤ `high`. Arrays will do."""
    return (high * (high + 1) // 2 + low) * bond_count + bond
