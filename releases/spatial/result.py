"""A released map, and the questions that it answers at no further cost."""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.release import Release
from dprelease.releases.common.confidence import CONFIDENCE, LAPLACE_REACH
from dprelease.releases.common.questions import (
    Questions,
    RangeQuery,
    read_question,
    read_questions,
    read_rows,
    spelled_question,
)
from dprelease.releases.common.sampling import values_in
from dprelease.releases.common.spans import Values, locate
from dprelease.releases.inference.answers import Answer, stated_error
from dprelease.releases.inference.readings import Sum, interval
from dprelease.releases.inference.tidying import Tidying, sample_cells
from dprelease.releases.spatial.boxes import Array, areas, owners
from dprelease.releases.spatial.geojson import to_geojson, warn_unless_degrees
from dprelease.releases.spatial.tree import BoxTree
from dprelease.schema import Column
from dprelease.schema.axes import EdgeAxis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ("x_min", "x_max", "y_min", "y_max", "count", "low", "high")
CLUMPING = 0.5  # of the model band, in a box that is cut: 0 for even rows, 1 if all on one spot


def tabulate(tree: BoxTree, edges: list[Array], confidence: float) -> pd.DataFrame:
    sides = [edges[axis][tree.boxes[:, axis, end]] for axis, end in np.ndindex(2, 2)]
    counts, (low, high) = tree.counts, interval(*_box_sums(tree), confidence)
    ends = np.round([counts, np.minimum(low, counts), np.maximum(high, counts)], 4)
    return pd.DataFrame(dict(zip(COLUMNS, [*sides, *ends], strict=True)))


def _box_sums(tree: BoxTree) -> tuple[Sum, Sum]:
    """A box that is only part of what was measured may hold all of that, or none."""
    if (readings := tree.readings) is None:
        return (Sum(tree.counts, tree.leaf_variances),) * 2
    leaves = owners(readings.leaves, tree.shape)[*tree.boxes[..., 0].T]
    whole = areas(readings.leaves)[leaves] == areas(tree.boxes)
    values, variances = readings.values[leaves], readings.variances[leaves]
    return Sum(values * whole, variances * whole), Sum(values, variances)


def _covered(sides: Array, axis: EdgeAxis, values: Values | None) -> Array:
    """The part of each box's side that holds `values`."""
    if values is None:
        raise InputError(f"A map counts rectangles, so give a range of {axis.column.name!r}.")
    if values.null:
        raise InputError("A map does not count rows that lack a coordinate.")
    starts, stops = sides.T
    spans = locate(axis, values) or ()
    parts = (np.clip(stops, *span) - np.clip(starts, *span) for span in spans)
    return np.asarray(sum(parts, np.zeros(len(starts))) / (stops - starts))


class Spatial(Release, family="spatial"):
    """One row for each box, with an interval for its count."""

    formats: ClassVar[dict[str, Callable[[Any], bytes]]] = {
        **Release.formats,
        ".geojson": lambda release: to_geojson(release.table),
    }

    def save(self, path: str | PathLike[str]) -> None:
        """Write the format that the suffix names, and the record beside it in `.record.json`."""
        super().save(path)
        if Path(path).suffix.lower() == ".geojson":
            warn_unless_degrees(self.table, *(column.name for column in self._columns))

    @property
    def has_model_band(self) -> bool:
        """Whether `low` and `high` rest on a model, as those of `auto` once did."""
        return self.record["method"] == "auto" and self._tree.readings is None

    def count(self, /, **conditions: Any) -> Answer:
        """The rows in a rectangle, as in `count(lon=(-93.3, -93.2), lat=(45, None))`.

        Conditions are written as for a histogram. The answer is from the counts before tidying.
        """
        return self._count(read_question(conditions, self._columns))

    def answer(self, questions: Questions) -> pd.DataFrame:
        """Counts for a file or list of rectangles, each beside its conditions."""
        rows = read_rows(questions, self._columns)
        answers = [self._count(question) for question in read_questions(rows, self._columns)]
        said = [spelled_question(row, self._columns) for row in rows]
        return pd.concat([pd.DataFrame(said), pd.DataFrame(answers, columns=COLUMNS[4:])], axis=1)

    def tidy(
        self, *, whole: bool = False, round_to: int | None = None, suppress_below: int | None = None
    ) -> Self:
        """The same release with its counts tidied, and a record that says so."""
        tidying = Tidying(whole=whole, round_to=round_to, suppress_below=suppress_below)
        table = tidying.apply(tabulate(self._tree, self.state["edges"], self._confidence))
        record = tidying.recorded(self.record) | {"error": stated_error(table, self._confidence)}
        return dataclasses.replace(self, table=table, record=record)

    def sample(self, rows: int | None = None, *, seed: int | None = None) -> pd.DataFrame:
        """Made-up points, each at a random place in its box. By default, the estimated number."""
        random = np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0))
        chosen = sample_cells(self._tree.counts, rows, random)
        sides = self._tree.boxes[chosen].transpose(1, 2, 0)
        columns = [
            values_in(axis, random.integers(*side), random)
            for axis, side in zip(self._axes, sides, strict=True)
        ]
        return pd.concat(columns, axis=1)

    @cached_property
    def _tree(self) -> BoxTree:
        if self.order is not None:
            raise InputError("A dry run has no counts.")
        return BoxTree.from_state(self.state["tree"])

    @cached_property
    def _axes(self) -> list[EdgeAxis]:
        return [EdgeAxis(*pair) for pair in zip(self._columns, self.state["edges"], strict=True)]

    @property
    def _columns(self) -> list[Column]:
        return [self.schema.column(self.record["parameters"][side]) for side in "xy"]

    @property
    def _confidence(self) -> float:
        return float(self.record["parameters"].get("confidence", CONFIDENCE))

    def _inside(self, boxes: Array, question: RangeQuery) -> Array:
        """The part of each box that the rectangle covers."""
        inside = np.ones(len(boxes))
        for side, axis in enumerate(self._axes):
            if axis.column.name in question:
                inside *= _covered(boxes[:, side], axis, question[axis.column.name])
        return inside

    def _count(self, question: RangeQuery) -> Answer:
        tree = self._tree
        inside = self._inside(tree.boxes, question)
        estimate = float(inside @ tree.counts)
        if tree.readings:
            sums = tree.readings.sums(self._inside(tree.readings.pieces, question))
            low, high = (end.item() for end in interval(*sums, self._confidence))
        elif self.has_model_band:
            unseen = CLUMPING * (inside * (1 - inside)) @ (tree.counts**2 + tree.leaf_variances)
            reach = LAPLACE_REACH * np.sqrt(tree.variance(inside) + unseen)
            low, high = max(estimate - reach, 0), estimate + reach
        else:
            least, most = (
                Sum(boxes @ tree.counts, np.array(tree.variance(boxes)))
                for boxes in (inside == 1, inside > 0)
            )
            low, high = interval(least, most, self._confidence)
        ends = estimate, min(low, estimate), max(high, estimate)
        answer = Answer(*(round(float(end), 4) for end in ends))
        return answer.described(self._confidence, self.has_model_band)

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.spatial.plot import draw_map

        counts = self.table["count"].to_numpy(float, na_value=0)
        names = [column.title for column in self._columns]
        draw_map(figure, self._tree, counts, self.state["edges"], names, self.record)
