"""A release, with exact access to the rows that it was made from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.dataset import Dataset
from dprelease.engines.base import CellSums, Limits, Quantity, RowCount, Table
from dprelease.errors import InputError
from dprelease.release import Release
from dprelease.schema import Column
from dprelease.schema.axes import Axis

Array = NDArray[Any]
ROWS = RowCount()


@dataclass(frozen=True)
class Subject:
    release: Release
    data: Dataset  # under the release's own `where`
    progress: Callable[[float, float], None]
    # Fixed, so that a release gets the same page each time. It draws samples, and no noise.
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.release.record["parameters"])

    @property
    def confidence(self) -> float:
        """How often the release's intervals claim to hold."""
        return float(self.parameters.get("confidence") or 0.95)

    def column(self, name: str) -> Column:
        """The column, which the schema must still describe as it did for the release."""
        then = self.release.schema.column(name)
        now = self.data.schema.columns.get(then.name)
        if now is None or _meaning(now) != _meaning(then):
            raise InputError(
                f"The schema of {then.name!r} has changed since this release was made, so its "
                "values cannot be compared."
            )
        return now

    def sparse_sums(
        self, axes: Sequence[Axis | Column], quantity: Quantity = ROWS, limits: Limits | None = None
    ) -> CellSums:
        for axis in axes:
            self.column(axis.column.name if isinstance(axis, Axis) else axis.name)
        return self.data.private_engine.sums(self.data.predicate, axes, [quantity], limits)

    def sums(
        self, axes: Sequence[Axis], quantity: Quantity = ROWS, limits: Limits | None = None
    ) -> Array:
        """The exact sum in every cell of `axes`."""
        found, shape = self.sparse_sums(axes, quantity, limits), [axis.size for axis in axes]
        places = flat_places(found.cells, shape, len(found.sums[0]))
        sums = np.bincount(places, found.sums[0].astype(float), math.prod(shape))
        return sums.astype(float, copy=False).reshape(shape)

    def records(self, names: Sequence[str]) -> Table:
        engine = self.data.private_engine
        if not engine.has_records:
            raise InputError("This evaluation reads single rows, which stay on the cluster.")
        return engine.records(self.data.predicate, [self.column(name).name for name in names])


def flat_places(cells: Sequence[Array], shape: Sequence[int], count: int) -> Array:
    """Cell numbers by axis as positions in a table whose first axis is the slowest."""
    places = np.zeros(count, dtype=np.int64)
    for numbers, size in zip(cells, shape, strict=True):
        places = places * size + numbers
    return places


def _meaning(column: Column) -> dict[str, Any]:
    """A time column's `max` moves on as data is appended, which leaves earlier values alone."""
    later = {"max"} if column.type in ("date", "datetime") else set()
    return column.model_dump(exclude={"description", "from_data", *later})
