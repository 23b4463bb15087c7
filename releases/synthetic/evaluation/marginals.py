"""Two tables with the same columns, in shared cells, and the distance between their marginals."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dprelease.evaluation.comparison import mean, numbers, readable
from dprelease.evaluation.subject import Array

MOST_VALUES = 100  # a column with more is cut at quantiles, or loses its rarest labels
QUANTILES = 20
MOST_MARGINALS = 400  # of each width
EMPTY, OTHERS = "(empty)", "(others)"


@dataclass(frozen=True, eq=False)
class Coded:
    """One column of both tables as cell numbers. A cell for empty values comes last."""

    name: str
    real: Array
    made: Array
    labels: list[str]
    ordered: bool
    has_empty: bool

    @property
    def size(self) -> int:
        return len(self.labels)


def code(real: pd.Series, made: pd.Series, weights: Array, *, ordered: bool) -> Coded:
    """Cells follow from the real rows alone, so that releases can be compared with each other."""
    cells, labels = (_by_value if ordered else _by_label)(real, made, weights)
    used = np.bincount(cells, minlength=len(labels) + 1) > 0
    cells = (used.cumsum() - 1).astype(np.uint8)[cells]
    kept = list(itertools.compress([*labels, EMPTY], used))
    return Coded(str(real.name), cells[: len(real)], cells[len(real) :], kept, ordered, used[-1])


def on_a_line(values: pd.Series) -> Array:
    """Numbers, or times in microseconds, with NaN where empty."""
    if values.dtype.kind != "M":
        return np.asarray(numbers(values))
    moments = values.dt.tz_localize(None).dt.as_unit("us").to_numpy()
    return np.where(np.isnat(moments), np.nan, moments.view(np.int64))


def spelled(value: float, *, temporal: bool) -> str:
    if not temporal:
        return readable(value)
    return str(pd.Timestamp(np.datetime64(int(value), "us"))).removesuffix(" 00:00:00")


def joint_counts(columns: Sequence[Coded], weights: Array | None) -> tuple[Array, Array]:
    """The rows of each table in every cell. Three or more columns may skip their empty cells."""
    shape, count = [column.size for column in columns], len(columns[0].real)
    real, made = (_places([getattr(c, side) for c in columns], shape) for side in ("real", "made"))
    size = math.prod(shape)
    if len(columns) > 2 and size > len(real) + len(made):
        places, filled = pd.factorize(np.concatenate([real, made]))
        real, made, size = places[:count], places[count:], len(filled)
    return np.bincount(real, weights, size), np.bincount(made, minlength=size)


def distance(real: Array, made: Array, axis: Any = None) -> Any:
    """Total variation: the share of rows that would have to move to make the two alike."""
    shares = [part / np.maximum(part.sum(axis, keepdims=True), 1) for part in (real, made)]
    return 1 - np.minimum(*shares).sum(axis).clip(max=1)


def column_sets(columns: int, width: int) -> list[tuple[int, ...]]:
    """Every set of `width` columns, or a fixed random choice of `MOST_MARGINALS`."""
    if math.comb(columns, width) <= MOST_MARGINALS:
        return list(itertools.combinations(range(columns), width))
    random, chosen = np.random.default_rng(0), set[tuple[int, ...]]()
    while len(chosen) < MOST_MARGINALS:
        chosen.add(tuple(sorted(random.choice(columns, width, replace=False).tolist())))
    return sorted(chosen)


def mean_distances(real: pd.DataFrame, made: pd.DataFrame) -> dict[int, float]:
    """The mean distance over marginals of one, two and three columns."""
    weights = np.ones(len(real))
    coded = [code(real[n], made[n], weights, ordered=real[n].dtype.kind in "iufM") for n in real]
    return {
        width: mean(
            [
                distance(*joint_counts([coded[at] for at in chosen], None))
                for chosen in column_sets(len(coded), width)
            ]
        )
        for width in (1, 2, 3)
    }


def _places(cells: list[Array], shape: list[int]) -> Array:
    """In 32 bits, which is three times as quick on long tables, and holds three columns' cells."""
    places = cells[0].astype(np.int32)
    for part, size in zip(cells[1:], shape[1:], strict=True):
        places *= size
        places += part
    return places


def _by_label(real: pd.Series, made: pd.Series, weights: Array) -> tuple[Array, list[str]]:
    cells, values = pd.factorize(pd.concat([real, made], ignore_index=True))
    counts = np.bincount(cells[: len(real)] + 1, weights, len(values) + 1)[1:]
    kept = np.argsort(-counts, kind="stable")[:MOST_VALUES]
    renumbered = np.append(np.full(len(values), len(kept)), len(kept) + 1)
    renumbered[kept] = np.arange(len(kept))
    return renumbered[cells], [*map(str, values[kept]), OTHERS]


def _by_value(real: pd.Series, made: pd.Series, weights: Array) -> tuple[Array, list[str]]:
    values = np.concatenate([on_a_line(real), on_a_line(made)])
    known = ~np.isnan(values[: len(real)])
    found, levels = pd.factorize(values[: len(real)][known], sort=True)
    name = partial(spelled, temporal=real.dtype.kind == "M")
    if len(levels) <= MOST_VALUES:  # a cell for each real value, and for each gap around them
        cells = np.searchsorted(levels, values) + np.searchsorted(levels, values, "right")
        labels = [part for level in map(name, levels) for part in (f"below {level}", level)]
    else:
        running = np.bincount(found, weights[known]).cumsum()
        ranks = running[-1] * np.arange(1, QUANTILES) / QUANTILES
        levels = np.unique(levels[np.searchsorted(running, ranks)])
        cells, labels = np.searchsorted(levels, values), [f"up to {name(v)}" for v in levels]
    labels.append(f"above {name(levels[-1])}" if len(levels) else OTHERS)
    return np.where(np.isnan(values), len(labels), cells), labels
