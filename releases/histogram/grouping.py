"""From what users write after `by` to axes, some of which only a measurement can settle."""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from dprelease.errors import InputError
from dprelease.metering import Meter, Rows
from dprelease.releases.common.keys import key_limits
from dprelease.releases.common.labels import split_spec
from dprelease.releases.common.questions import LONG_AXIS
from dprelease.releases.histogram.depth import equal_depth_axis, fine_axis
from dprelease.schema import Column, Schema
from dprelease.schema.axes import Axis, Bins, EdgeAxis, KeyAxis, StepAxis, make_axis

MOST_COLUMNS = 30
MOST_DEPTH_BINS = 1000
FEW_BINS = 32  # even bins count as named up to this many; listed edges, until the axis is long
DEPTH_SHARE = Fraction(1, 5)  # of the budget, for all equal-depth edges together
KEYS_SHARE = Fraction(1, 2)  # of epsilon, for all text keys together
_AXES = {kind.__name__: kind for kind in (StepAxis, EdgeAxis, KeyAxis)}

By = str | Sequence[str] | Mapping[str, Bins]


@dataclass(frozen=True)
class Grouping:
    """One `by` column. With `depth`, its axis is the fine grid on which the edges are sought."""

    column: Column
    label: str
    axis: Axis | None = None  # None for text, whose keys are not known yet
    depth: int | None = None
    named: bool = False  # whether readers will take each of its bins as a group of its own

    @property
    def size(self) -> int:
        """Its cells at most; for text, with one key."""
        if self.axis is None:
            return 1 + self.column.nullable
        return min(self.depth or self.axis.bins, self.axis.bins) + self.column.nullable

    @property
    def ordered(self) -> bool:
        return self.axis is not None and self.axis.ordered


def cells_apart(axis: Axis, named: bool = False) -> int:
    """How many of its last cells are each a group whose total must stay unbiased."""
    return axis.size if named or not axis.ordered else int(axis.column.nullable)


def read_groupings(by: By, schema: Schema) -> list[Grouping]:
    if isinstance(by, Mapping):
        pairs = list(by.items())
    elif isinstance(by, str) or not hasattr(by, "__iter__"):
        pairs = [split_spec(by, schema)]
    else:
        pairs = [split_spec(spec, schema) for spec in by]
    if not 1 <= len(pairs) <= MOST_COLUMNS:
        raise InputError(f"A histogram is by 1 to {MOST_COLUMNS} columns.")
    return [_grouping(schema.column(name), bins) for name, bins in pairs]


def _grouping(column: Column, bins: Bins) -> Grouping:
    if not isinstance(bins, str) and hasattr(bins, "__iter__"):
        bins = list(bins)  # type: ignore[arg-type]
    spelled = ",".join(map(str, bins)) if isinstance(bins, list) else bins
    label = column.name if bins is None else f"{column.name}:{spelled}"
    if column.textual:
        if bins is not None:
            raise InputError(f"{column.name!r} is text, so it has one cell per value and no bins.")
        return Grouping(column, label)
    depth = re.fullmatch(r"[qQ](\d{1,9})", bins.strip()) if isinstance(bins, str) else None
    if depth is None:
        axis = make_axis(column, bins)
        most = LONG_AXIS - 1 if "," in str(spelled) else FEW_BINS
        return Grouping(column, label, axis, named=bins is not None and axis.bins <= most)
    if not 2 <= int(depth[1]) <= MOST_DEPTH_BINS:
        raise InputError(f"Equal-depth bins run from q2 to q{MOST_DEPTH_BINS}.")
    return Grouping(column, label, fine_axis(column), int(depth[1]), named=True)


def settle(groupings: list[Grouping], meter: Meter, rows: Rows, most_cells: int) -> list[Axis]:
    """Pay for the edges and keys that are private. There are at most `most_cells` cells."""
    texts = sum(grouping.axis is None for grouping in groupings)
    depths = sum(grouping.depth is not None for grouping in groupings)
    sizes = [grouping.size for grouping in groupings]
    axes, waiting = [], texts
    for number, grouping in enumerate(groupings):
        axis = grouping.axis
        if axis is None:
            growth = (most_cells // math.prod(sizes)) ** (1 / waiting)
            most = int(growth) * grouping.size - grouping.column.nullable
            axis = _found_keys(grouping.column, meter, rows, Fraction(1, texts), most)
            sizes[number], waiting = max(axis.size, 1), waiting - 1
        elif grouping.depth:
            axis = equal_depth_axis(axis, grouping.depth, meter, rows, DEPTH_SHARE / depths)
        axes.append(axis)
    return axes


def _found_keys(column: Column, meter: Meter, rows: Rows, share: Fraction, most: int) -> KeyAxis:
    """The values that pass the noisy threshold, sorted; the commonest, if there are too many."""
    limits = key_limits(rows.schema, [column], meter.allowance, share)
    (keys,), counts = meter.keys(rows.keys([column], limits), share)
    named = np.flatnonzero([key is not None for key in keys])
    kept = np.sort(named[np.argsort(-counts[named], kind="stable")[:most]])
    return KeyAxis(column, tuple(keys[kept].tolist()))


def axis_state(axis: Axis) -> dict[str, Any]:
    fields = {field.name: getattr(axis, field.name) for field in dataclasses.fields(axis)}
    return fields | {"kind": type(axis).__name__, "column": axis.column.name}


def restore_axis(state: dict[str, Any], schema: Schema) -> Axis:
    fields: dict[str, Any] = state | {"column": schema.column(state["column"])}
    return _AXES[fields.pop("kind")](**fields)
