"""Generalisation hierarchies: for each value, ever coarser names that end in a single one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from typing import TypeAlias

import numpy as np
import pandas as pd

from dprelease import reading
from dprelease.disclosure.classes import starts_of
from dprelease.disclosure.columns import Column, Floats, Ints, fold, magnitudes_of
from dprelease.errors import InputError

HierarchySource: TypeAlias = str | PathLike[str] | pd.DataFrame

_MOST_AUTOMATIC_INTERVALS = 64


@dataclass(frozen=True)
class Level:
    """One level of a hierarchy. Each array has an entry for every value of the column."""

    nodes: Ints
    labels: list[str]
    loss: Floats


Hierarchy = list[Level]  # from the values themselves up to the root


def read_lines(name: str, source: HierarchySource) -> pd.DataFrame:
    """The hierarchy of column `name`, as lines of `value, coarser, coarser still, ...`."""
    if not isinstance(source, pd.DataFrame):
        source = reading.read_text_table(source, header=False)
    lines = source.astype("string").fillna("").apply(lambda cells: cells.str.strip())
    lines = lines.loc[:, lines.ne("").any()]
    if lines.shape[1] < 2:
        raise InputError(
            f"Each line of the hierarchy of {name!r} needs a value and then its coarser "
            "names, such as: 39,30-39,*"
        )
    return lines.mask(lines == "").ffill(axis=1).fillna("")  # a short line keeps its last name


def fit_hierarchy(column: Column, lines: pd.DataFrame) -> Hierarchy:
    """Lines for values that the column does not hold are ignored, and so a header is harmless."""
    ancestors = _ancestors(column, lines)
    hierarchy = _build(column, [list(labels) for labels in zip(*ancestors, strict=True)])
    for lower, upper in pairwise(hierarchy):
        parents = pd.Series(upper.nodes).groupby(lower.nodes).transform("nunique").to_numpy()
        if parents.max() > 1:
            raise InputError(
                f"The hierarchy of {column.name!r} puts {lower.labels[parents.argmax()]!r} under "
                "two different names. Give it the same one on every line."
            )
    return hierarchy


def automatic_hierarchy(column: Column) -> Hierarchy:
    """Categories go straight to `*`. Numbers and dates go through intervals that merge in pairs."""
    filled = int(np.isfinite(column.magnitudes).sum())
    levels = []
    intervals = _MOST_AUTOMATIC_INTERVALS
    while intervals > 1:
        if intervals < filled:
            interval_of_value = np.arange(filled) * intervals // filled
            edges = [*starts_of(interval_of_value), filled]
            names = [column.interval(low, high - 1) for low, high in pairwise(edges)]
            levels.append([names[i] for i in interval_of_value] + column.labels[filled:])
        intervals //= 2
    return _build(column, levels)


def _ancestors(column: Column, lines: pd.DataFrame) -> list[tuple[str, ...]]:
    above: dict[object, tuple[str, ...]] = {}
    coarser = lines.iloc[:, 1:].itertuples(index=False, name=None)
    firsts = lines.iloc[:, 0].map(column.plain)
    for key, names in zip(_keys(column, firsts), coarser, strict=True):
        if list(map(fold, above.setdefault(key, names))) != list(map(fold, names)):
            raise InputError(f"The hierarchy of {column.name!r} has two lines for {key}. Keep one.")
    above.setdefault("", ("",) * (lines.shape[1] - 2) + ("*",))
    keys = _keys(column, pd.Series(column.labels))
    if absent := [text for text, key in zip(column.labels, keys, strict=True) if key not in above]:
        raise InputError(
            f"The hierarchy of {column.name!r} has no line for {len(absent):,} of the column's "
            f"values, such as {absent[0]!r}. Add a line that starts with each."
        )
    return [above[key] for key in keys]


def _keys(column: Column, texts: pd.Series) -> list[object]:
    if not column.ordered:
        return list(map(fold, texts))
    values = magnitudes_of(texts, column.kind)
    return [fold(t) if pd.isna(value) else value for t, value in zip(texts, values, strict=True)]


def _build(column: Column, coarser: Sequence[list[str]]) -> Hierarchy:
    hierarchy = [Level(np.arange(column.size), column.labels, np.zeros(column.size))]
    hierarchy += [_level(column, labels) for labels in coarser]
    if hierarchy[-1].nodes.any():
        hierarchy.append(_level(column, ["*"] * column.size))
    return hierarchy


def _level(column: Column, labels: list[str]) -> Level:
    nodes = pd.factorize(pd.Series(labels).str.lower())[0]
    members = pd.Series(np.arange(column.size)).groupby(nodes)
    low, high, count = (members.transform(how).to_numpy() for how in ("min", "max", "size"))
    loss = column.span(low, high) if column.ordered else column.share(count)
    return Level(nodes, [labels[first] for first in low], loss)
