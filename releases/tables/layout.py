"""One table as it is published: its axes, and its rows in a histogram's order."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from dprelease.errors import InputError
from dprelease.predicate import Predicate, parse_predicate
from dprelease.releases.common.labels import interval_names, printable, split_spec, tabulate
from dprelease.releases.tables.hierarchy import Array
from dprelease.releases.tables.spec import TableSpec
from dprelease.schema import Schema
from dprelease.schema.axes import Axis, make_axis

MOST_CELLS = 2_000_000  # in all tables together


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    spec: TableSpec  # in the schema's own spelling
    axes: list[Axis]
    where: Predicate

    @classmethod
    def of(cls, name: str, spec: TableSpec | Mapping[str, Any], schema: Schema) -> Self:
        spec = TableSpec.model_validate(spec)
        by, axes = read_axes(spec.by, schema)
        if taken := {"count", "estimate"}.intersection(axis.column.name for axis in axes):
            raise InputError(f"It would have two columns called {min(taken)!r}.")
        where = read_where(spec.where, schema)
        return cls(
            name, spec.model_copy(update={"by": by, "where": where.text or None}), axes, where
        )

    @property
    def size(self) -> int:
        return math.prod(axis.size for axis in self.axes)

    @property
    def title(self) -> str:
        *first, last = [axis.column.title for axis in self.axes] or [""]
        by = f"By {', '.join(first)} and {last}" if first else f"By {last}" if last else "Total"
        return self.spec.title or by

    @property
    def summed_in_totals(self) -> list[list[Axis]]:
        """The axes that each set of totals adds up: of the lines, of the columns, and of all."""
        return [self.axes[-1:], self.axes[:-1], self.axes]

    def frame(self, count: Array, estimate: Array, low: Array, high: Array) -> pd.DataFrame:
        names = interval_names([axis.column for axis in self.axes])
        table = tabulate(self.axes, count, (low, high), names)
        table.insert(len(self.axes) + 1, "estimate", printable(estimate))
        return table


def read_axes(by: Sequence[str], schema: Schema) -> tuple[list[str], list[Axis]]:
    """Each `COL[:BINS]` in the schema's spelling, and its axis."""
    for one, other in itertools.pairwise(by):
        if ":" in one and re.fullmatch(r"[-\d.]+", other) and not schema.find(other):
            raise InputError(f'Put a column and its edges in quotes, as in "{one},{other},...".')
    labels: list[str] = []
    axes: list[Axis] = []
    for text in by:
        name, bins = split_spec(text, schema)
        column = schema.column(name)
        if any(axis.column.name == column.name for axis in axes):
            raise InputError(f"It names {column.name!r} twice.")
        labels.append(column.name if bins is None else f"{column.name}:{bins}")
        axes.append(make_axis(column, bins))
    return labels, axes


def read_where(text: str | None, schema: Schema) -> Predicate:
    where = parse_predicate(text, schema)
    for name in sorted(where.columns):
        if schema.columns[name].textual:
            raise InputError(
                f"{name!r} is text, which has no public list of values. Make it a category, or "
                "select on it for the whole release, with --where."
            )
    return where
