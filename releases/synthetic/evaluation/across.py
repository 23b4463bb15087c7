"""Marginals that cross linked tables, in the real tables and in others with the same keys."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from dprelease.evaluation.subject import Array
from dprelease.releases.synthetic.evaluation.marginals import distance, on_a_line

QUANTILES, MOST_LABELS = 10, 20
ANCESTOR, SIBLINGS, SIZES = (
    "ancestor and descendant",
    "two siblings",
    "parent and children's number",
)


class Related(NamedTuple):
    """A table without identifiers. `parents` has each row's position in the table `parent`."""

    rows: pd.DataFrame
    parent: str | None = None
    parents: Array = np.zeros(0, dtype=np.int64)


Tables = Mapping[str, Related]  # parents first


def distances(
    real: Tables, others: Mapping[str, Tables], random: np.random.Generator
) -> pd.DataFrame:
    """A line for each marginal: its `kind`, `table`, `columns`, and each of `others`' distance."""
    every = [real, *others.values()]
    lines = [
        (*found[0][:3], *(float(distance(found[0][3], each[3])) for each in found[1:]))
        for found in zip(*(_marginals(tables, real, random) for tables in every), strict=True)
    ]
    return pd.DataFrame(lines, columns=["kind", "table", "columns", *others])


def linked_at_random(tables: Tables, random: np.random.Generator) -> Tables:
    """Each row gets any parent, with equal chances."""
    return {
        name: table._replace(
            parents=random.integers(len(tables[table.parent].rows), size=len(table.rows))
        )
        if table.parent
        else table
        for name, table in tables.items()
    }


def resampled(tables: Tables, random: np.random.Generator) -> Tables:
    """As many units, drawn with replacement, each with all its rows."""
    drawn, found = {}, {}
    for name, (rows, parent, parents) in tables.items():
        if parent is None:
            drawn[name] = random.integers(len(rows), size=len(rows))
        else:
            order, sizes = (
                np.argsort(parents),
                np.bincount(parents, minlength=len(tables[parent].rows)),
            )
            starts, sizes = (sizes.cumsum() - sizes)[drawn[parent]], sizes[drawn[parent]]
            parents = np.repeat(np.arange(len(sizes)), sizes)
            drawn[name] = order[
                (starts - sizes.cumsum() + sizes)[parents] + np.arange(len(parents))
            ]
        found[name] = Related(rows.iloc[drawn[name]], parent, parents)
    return found


def _marginals(
    tables: Tables, real: Tables, random: np.random.Generator
) -> Iterator[tuple[str, str, str, Array]]:
    coded = {
        name: {f"{name}.{c}": _cells(real[name].rows[c], table.rows[c]) for c in real[name].rows}
        for name, table in tables.items()
    }
    for name, (_, parent, parents) in tables.items():
        if parent is None:
            continue
        sizes = _cells(_sizes(real, name), _sizes(tables, name))
        yield SIZES, name, "the number alone", _joint(sizes, np.zeros_like(sizes))
        for column, cells in coded[parent].items():
            yield SIZES, name, column, _joint(cells, sizes)
        above, places = name, np.arange(len(parents))
        while (ancestor := tables[above].parent) is not None:
            above, places = ancestor, tables[above].parents[places]
            for first, cells in coded[above].items():
                theirs = cells[places]
                for second, own in coded[name].items():
                    yield ANCESTOR, name, f"{first}, {second}", _joint(theirs, own)
        if _sizes(real, name).max() > 1:
            one, other = _sibling_pairs(parents, random)
            for first, second in itertools.combinations_with_replacement(coded[name], 2):
                joint = _joint(coded[name][first][one], coded[name][second][other])
                yield SIBLINGS, name, f"{first}, {second}", joint


def _sizes(tables: Tables, name: str) -> pd.Series:
    _, parent, parents = tables[name]
    return pd.Series(np.bincount(parents, minlength=len(tables[parent or ""].rows)))


def _sibling_pairs(parents: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Each row that has a sibling, and one of those."""
    order = np.lexsort((random.random(len(parents)), parents))
    ranked = parents[order]
    starts = np.searchsorted(ranked, ranked)
    sizes = np.searchsorted(ranked, ranked, side="right") - starts
    following = starts + (np.arange(len(order)) - starts + 1) % sizes
    return order[sizes > 1], order[following[sizes > 1]]


def _cells(real: pd.Series, values: pd.Series) -> Array:
    """The real column's deciles or commonest labels; then any other; then the empty ones."""
    if real.dtype.kind in "iufM":
        known, line = on_a_line(real.dropna()), on_a_line(values)
        ranks = np.arange(1, QUANTILES) / QUANTILES
        marks = np.quantile(known, ranks, method="lower") if len(known) else known
        cells = np.searchsorted(np.unique(marks), line)
    else:
        cells = real.value_counts().index[:MOST_LABELS].get_indexer(values) % (MOST_LABELS + 1)
    return np.where(values.isna(), MOST_LABELS + 1, cells).astype(np.int16)


def _joint(first: Array, second: Array) -> Array:
    return np.bincount(first * (MOST_LABELS + 2) + second, minlength=(MOST_LABELS + 2) ** 2)
