"""`releases.spatial`: checks a request, lays a public grid over the bounds, and runs a method."""

import math
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from dprelease.dataset import Dataset
from dprelease.errors import InputError
from dprelease.family import METHOD, Flag, Whole, option, release_function
from dprelease.metering import Allowance, Meter, Rows, Sensitivity
from dprelease.release import Output, Procedure, choose
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.options import CONFIDENCE_LEVEL, Confidence, TidiedRequest
from dprelease.releases.inference.answers import stated_error
from dprelease.releases.spatial.grid import Grid
from dprelease.releases.spatial.methods import METHODS
from dprelease.releases.spatial.result import COLUMNS, Spatial, tabulate
from dprelease.releases.spatial.trusted import located
from dprelease.runtime.derivations import derive
from dprelease.schema.axes import Axis, make_axis
from dprelease.schema.columns import FloatColumn, IntegerColumn

MOST_RESOLUTION = 2048
NAMED_RESOLUTION = 1024  # the default of every method but auto
LEAST_CHOSEN = 128
MOST_CHOSEN = 1024  # on floats, which no grid counts exactly: more is slow and gains nothing
MOST_CHOSEN_IN_FORMAT_ONE = 1536
SMALL_GRID = 512**2  # up to this many cells, a coarser grid would not repay the price of choosing
CHOOSING = Fraction(1, 100)
CELLS_PER_ROW = 8  # rows cluster, so the grid must be finer than their average density calls for

Coordinate = IntegerColumn | FloatColumn


class SpatialRequest(TidiedRequest[Spatial]):
    """Noisy counts in boxes that cover the bounds of `x` and `y` and do not overlap.

    Examples
    --------
    >>> stops = releases.spatial(trips, "lon", "lat", epsilon=0.5)
    >>> stops.count(lon=(-93.3, -93.2), lat=(45, None))
    """

    result = Spatial
    methods = METHODS

    x: str = option("Longitude, or any bounded number.", kw_only=False, flag=Flag("COL"))
    y: str = option("Latitude, or any bounded number.", kw_only=False, flag=Flag("COL"))
    method: str = option(METHOD, default="auto", flag=Flag("M"))
    resolution: Annotated[int | None, Whole(1, MOST_RESOLUTION)] = option(
        f"Cells a side of the finest grid, up to {MOST_RESOLUTION}. By default `auto` chooses it "
        f"from a noisy number of rows, and the other methods take {NAMED_RESOLUTION}.",
        default=None,
    )
    confidence: Confidence = option(CONFIDENCE_LEVEL, default=CONFIDENCE, flag=Flag("P"))

    @classmethod
    def for_command(cls) -> type["SpatialCommand"]:
        return SpatialCommand

    def procedure(self) -> Procedure[Spatial]:
        method, chosen = choose(METHODS, self.method)
        columns = _coordinate(self.data, self.x), _coordinate(self.data, self.y)
        if columns[0].name == columns[1].name:
            raise InputError(
                f"A map needs two different columns, and both are {columns[0].name!r}."
            )
        resolution, tidying, confidence = self.resolution, self.tidying, self.confidence

        def run(meter: Meter, rows: Rows) -> Output:
            default = _choose_resolution if method == "auto" else lambda *_: NAMED_RESOLUTION
            axes = _axes(columns, resolution or default(meter, rows, columns))
            tree = chosen.run(meter, _grid(rows, axes))
            edges = [axis.starts(np.arange(axis.bins + 1)) for axis in axes]
            table = tidying.apply(tabulate(tree, edges, confidence))
            notes = [_INTERVALS]
            if any(column.nullable for column in columns):
                notes.append("Rows without both coordinates are not counted.")
            details = {
                "grid": list(tree.shape),
                "error": stated_error(table, confidence),
                "tidying": tidying.to_json(),
                "notes": tidying.notes() + notes,
            }
            return Output(table, details, {"tree": tree.state(), "edges": edges})

        def expected_error(allowance: Allowance) -> dict[str, Any]:
            noise = allowance.noise(Sensitivity(l1=self.data.schema.max_rows))
            return {
                f"error_per_box_{100 * confidence:g}%": noise.error_bound(confidence),
                "basis": "all the budget on one fixed grid; this method's own depend on the data",
            }

        return Procedure(
            result=Spatial,
            method=method,
            parameters=self.parameters(x=columns[0].name, y=columns[1].name, resolution=resolution),
            columns=COLUMNS,
            run=run,
            expected_error=expected_error,
        )


spatial = release_function("spatial", SpatialRequest)


class SpatialCommand(SpatialRequest):
    points: Path | None = option(
        "Also write made-up points, at no cost.", default=None, flag=Flag("FILE"), recorded=False
    )

    def release(self) -> Spatial:
        if self.points:
            self.check_side_output(self.points)
        release = super().release()
        if self.points and not self.dry_run:
            derive(self.data.snapshot.store, release, "sample").save(self.points)
        return release


_INTERVALS = (
    "Intervals cover the noise in the boxes that were measured. Where rows lie within one is "
    "unknown, so an interval allows for none or all of each that it cuts."
)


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
    floats = any(column.continuous for column in columns)
    most = MOST_CHOSEN_IN_FORMAT_ONE if meter.resumes_format_one else MOST_CHOSEN
    return min(1 << math.ceil(math.log2(cells) / 2), most if floats else MOST_RESOLUTION)


def _coordinate(data: Dataset, name: str) -> Coordinate:
    column = data.schema.column(name)
    if not column.numeric:
        raise InputError(
            f"A map needs integer or float columns, and {column.name!r} is {column.type}. "
            "Release a histogram of it instead."
        )
    if not column.bounded:
        raise InputError(f"{column.name!r} needs `min` and `max` in the schema: the map's edges.")
    if column.continuous and not 0 < column.high - column.low < math.inf:
        raise InputError(f"{column.name!r} needs a `max` above its `min`, by less than 1e308.")
    return column
