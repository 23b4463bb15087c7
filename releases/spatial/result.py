"""A released map, and the questions that it answers at no further cost."""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.release import Release
from dprelease.releases.common.confidence import LAPLACE_REACH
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
from dprelease.releases.inference.answers import Answer
from dprelease.releases.inference.tidying import Tidying, sample_cells
from dprelease.releases.spatial.boxes import Array
from dprelease.releases.spatial.geojson import to_geojson
from dprelease.releases.spatial.tree import BoxTree
from dprelease.schema import Column
from dprelease.schema.axes import EdgeAxis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ("x_min", "x_max", "y_min", "y_max", "count", "low", "high")
CLUMPING = 0.5  # in a box that a rectangle cuts: 0 if its rows lie evenly, 1 if on one spot


def tabulate(tree: BoxTree, edges: list[Array]) -> pd.DataFrame:
    sides = [edges[axis][tree.boxes[:, axis, end]] for axis, end in np.ndindex(2, 2)]
    counts, margin = tree.counts, _margin(tree.leaf_variances)
    low, high = np.minimum(np.maximum(counts - margin, 0), counts), np.maximum(counts + margin, 0)
    return pd.DataFrame(
        dict(zip(COLUMNS, [*sides, *np.round([counts, low, high], 4)], strict=True))
    )


def typical_error(tree: BoxTree) -> float:
    return round(float(np.median(_margin(tree.leaf_variances))), 3)


def _margin(variance: Any) -> Any:
    return LAPLACE_REACH * np.sqrt(variance)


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
    """One row for each box, with a 95% interval for its count."""

    formats: ClassVar[dict[str, Callable[[Any], bytes]]] = {
        **Release.formats,
        ".geojson": lambda release: to_geojson(release.table),
    }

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
        table = tidying.apply(tabulate(self._tree, self.state["edges"]))
        return dataclasses.replace(self, table=table, record=tidying.recorded(self.record))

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

    def _count(self, question: RangeQuery) -> Answer:
        tree = self._tree
        inside = np.ones(len(tree.counts))
        for side, axis in enumerate(self._axes):
            if axis.column.name in question:
                inside *= _covered(tree.boxes[:, side], axis, question[axis.column.name])
        estimate = float(inside @ tree.counts)
        if self.record["method"] == "auto":
            unseen = CLUMPING * (inside * (1 - inside)) @ (tree.counts**2 + tree.leaf_variances)
            margin = _margin(tree.variance(inside) + unseen)
            low, high = estimate - margin, estimate + margin
        else:
            within, touched = inside == 1, inside > 0
            low = within @ tree.counts - _margin(tree.variance(within))
            high = touched @ tree.counts + _margin(tree.variance(touched))
        ends = estimate, min(max(low, 0), estimate), max(high, estimate, 0)
        return Answer(*(round(float(end), 4) for end in ends))

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.spatial.plot import draw_map

        counts = self.table["count"].to_numpy(float, na_value=0)
        names = [column.title for column in self._columns]
        draw_map(figure, self._tree, counts, self.state["edges"], names, self.record)
