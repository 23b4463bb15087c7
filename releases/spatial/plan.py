"""`releases.spatial`: checks a request, lays a public grid over the bounds, and runs a method."""

import math
from fractions import Fraction
from typing import Any, Unpack

import numpy as np

from dprelease.arguments import whole_number
from dprelease.dataset import Dataset
from dprelease.errors import InputError
from dprelease.metering import Allowance, Meter, Rows, Sensitivity, transform
from dprelease.release import Output, Procedure, Terms, choose
from dprelease.releases.histogram.intervals import CONFIDENCE
from dprelease.releases.inference.tidying import Tidying
from dprelease.releases.spatial.boxes import Array, Shape
from dprelease.releases.spatial.grid import Grid
from dprelease.releases.spatial.methods import METHODS
from dprelease.releases.spatial.result import COLUMNS, Spatial, tabulate, typical_error
from dprelease.schema.axes import Axis, make_axis
from dprelease.schema.columns import FloatColumn, IntegerColumn

MOST_RESOLUTION = 2048
NAMED_RESOLUTION = 1024  # the default of every method but auto
LEAST_CHOSEN = 128
MOST_CHOSEN = 1536  # on floats, which no grid counts exactly: more is slow and gains little
SMALL_GRID = 512**2  # up to this many cells, a coarser grid would not repay the price of choosing
CHOOSING = Fraction(1, 100)
CELLS_PER_ROW = 8  # rows cluster, so the grid must be finer than their average density calls for

Coordinate = IntegerColumn | FloatColumn


def spatial(
    data: Dataset,
    x: str,
    y: str,
    *,
    method: str = "auto",
    resolution: int | None = None,
    whole: bool = False,
    round_to: int | None = None,
    suppress_below: int | None = None,
    **terms: Unpack[Terms],
) -> Spatial:
    """Noisy counts in boxes that cover the bounds of `x` and `y` and do not overlap.

    No box is smaller than a cell of a grid with `resolution` cells a side, at most 2048. By default
    `auto` chooses that from a noisy number of rows, and the other methods take 1024.
    `whole`, `round_to` and `suppress_below` tidy the counts, as they do for histograms.
    """
    method, run_method = choose(METHODS, method)
    columns = _coordinate(data, x), _coordinate(data, y)
    if columns[0].name == columns[1].name:
        raise InputError(f"A map needs two different columns, and both are {columns[0].name!r}.")
    if resolution is not None:
        resolution = whole_number(resolution, "resolution", 1, MOST_RESOLUTION)
    tidying = Tidying(whole=whole, round_to=round_to, suppress_below=suppress_below)

    def run(meter: Meter, rows: Rows) -> Output:
        default = _choose_resolution if method == "auto" else lambda *_: NAMED_RESOLUTION
        axes = _axes(columns, resolution or default(meter, rows, columns))
        tree = run_method(meter, _grid(rows, axes))
        edges = [axis.starts(np.arange(axis.bins + 1)) for axis in axes]
        notes = [_INTERVALS[method == "auto"]]
        if any(column.nullable for column in columns):
            notes.append("Rows without both coordinates are not counted.")
        details = {
            "grid": list(tree.shape),
            "error": {"confidence": CONFIDENCE, "bound": typical_error(tree)},
            "tidying": tidying.to_json(),
            "notes": tidying.notes() + notes,
        }
        table = tidying.apply(tabulate(tree, edges))
        return Output(table, details, {"tree": tree.state(), "edges": edges})

    def expected_error(allowance: Allowance) -> dict[str, Any]:
        noise = allowance.noise(Sensitivity(l1=data.schema.max_rows))
        return {
            "error_per_box_95%": noise.error_bound(CONFIDENCE),
            "basis": "all of the budget on one fixed grid; this method's own depend on the data",
        }

    plan = Procedure(
        result=Spatial,
        method=method,
        parameters={
            "x": columns[0].name,
            "y": columns[1].name,
            "resolution": resolution,
            **tidying.to_json(),
        },
        columns=COLUMNS,
        run=run,
        expected_error=expected_error,
    )
    return data.release(plan, **terms)


_INTERVALS = {
    True: "Intervals come from a model of the noise and of how rows cluster. They hold about 95% "
    "of true counts over a whole map, and less in boxes of very few rows.",
    False: "Intervals cover the noise in whole boxes. Where rows lie within a box is unknown, so "
    "a rectangle's interval runs from the boxes inside it to all those that it touches.",
}


@transform()
def located(counts: Array, shape: Shape) -> Array:
    """Drops the cells of rows that lack a coordinate. Every other record stays where it is."""
    return counts[: shape[0], : shape[1]]


def _grid(rows: Rows, axes: list[Axis]) -> Grid:
    shape = axes[0].bins, axes[1].bins
    return Grid(located(rows.counts(axes), shape), shape)


def _axes(columns: tuple[Coordinate, Coordinate], resolution: int) -> list[Axis]:
    return [make_axis(column, resolution) for column in columns]


def _choose_resolution(meter: Meter, rows: Rows, columns: tuple[Coordinate, Coordinate]) -> int:
    if math.prod(axis.bins for axis in _axes(columns, MOST_RESOLUTION)) <= SMALL_GRID:
        return MOST_RESOLUTION
    everything = _grid(rows, _axes(columns, 1))
    total = everything.total(meter, CHOOSING)
    cells = max(CELLS_PER_ROW * total / everything.scale(meter, meter.left), LEAST_CHOSEN**2)
    floats = any(isinstance(column, FloatColumn) for column in columns)
    return min(1 << math.ceil(math.log2(cells) / 2), MOST_CHOSEN if floats else MOST_RESOLUTION)


def _coordinate(data: Dataset, name: str) -> Coordinate:
    column = data.schema.column(name)
    if not isinstance(column, IntegerColumn | FloatColumn):
        raise InputError(
            f"A map needs integer or float columns, and {column.name!r} is {column.type}. "
            "Release a histogram of it instead."
        )
    if not column.bounded:
        raise InputError(f"{column.name!r} needs `min` and `max` in the schema: the map's edges.")
    if isinstance(column, FloatColumn) and not 0 < column.high - column.low < math.inf:
        raise InputError(f"{column.name!r} needs a `max` above its `min`, by less than 1e308.")
    return column
