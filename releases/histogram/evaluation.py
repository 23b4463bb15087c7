"""A histogram beside the real counts."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dprelease.evaluation import charts, honesty, ranges
from dprelease.evaluation.comparison import (
    Comparison,
    Measure,
    Section,
    coverage,
    coverage_measure,
    numbers,
)
from dprelease.evaluation.counts import count_measures, uncounted
from dprelease.evaluation.subject import Array, Subject, flat_places
from dprelease.metering.survey import SurveyWeight
from dprelease.releases.common.labels import cell_texts, interval_names
from dprelease.releases.histogram.grouping import restore_axis
from dprelease.schema.axes import Axis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 8
_MOST_GROUPS = 1000
_LONGEST_DRAWN = 2**20


def compare(subject: Subject) -> Comparison:
    release = subject.release
    axes = [restore_axis(axis, release.schema) for axis in release.state["axes"]]
    shape = [axis.size for axis in axes]
    weight = SurveyWeight.of(release.schema)
    everyone = float(subject.sums([], weight.quantity)) * weight.step
    if not all(shape):
        return Comparison([Measure("real_total", "Real rows", everyone)], notes=["It has no cell."])
    released = np.nan_to_num(numbers(release.table["count"]))  # a suppressed count reads as 0
    listed = release.state["places"]
    real: Array
    if listed is None:
        real, cells = subject.sums(axes, weight.quantity).ravel() * weight.step, None
        sums = [ranges.dense(part.reshape(shape)) for part in (real, released)]
        rows: Any = slice(None)
    else:
        found = subject.sparse_sums(axes, weight.quantity)
        filled = flat_places(found.cells, shape, len(found.sums[0]))
        places = np.union1d(filled, listed)
        real, released = (
            np.bincount(np.searchsorted(places, at), counts.astype(float), len(places))
            for at, counts in ((filled, found.sums[0] * weight.step), (listed, released))
        )
        cells = np.unravel_index(places, shape)
        sums = [ranges.sparse(cells, part) for part in (real, released)]
        rows = np.searchsorted(places, listed)
    measures = count_measures(real, released, math.prod(shape), "cell")
    low, high = interval_names([axis.column for axis in axes])
    ends = np.full((2, len(real)), np.nan)
    if low in release.table:
        ends[:, rows] = numbers(release.table[low]), numbers(release.table[high])
        measures.append(coverage_measure(coverage(real, *ends)))
    members = cells or np.unravel_index(np.arange(len(real)), shape)
    groups = {
        axis.column.name: (members[at], cell_texts(axis))
        for at, axis in enumerate(axes)
        if axis.size <= min(_MOST_GROUPS, len(real) / honesty.FEWEST)
    }
    judged = honesty.judge(
        real, released, *ends, noun="cells", confidence=subject.confidence, groups=groups
    )
    table = ranges.errors_by_size(sums[0], sums[1], shape, subject.random)
    sections = [ranges.section(table, "ranges")]
    if drawn := [at for at, size in enumerate(shape) if size <= _LONGEST_DRAWN][:_MOST_PANELS]:
        margins = [
            (axes[at], _margin(real, cells, shape, at), _margin(released, cells, shape, at))
            for at in drawn
        ]
        text = "The counts, summed over any other columns."
        sections.insert(0, Section("counts", "Counts", text, chart=partial(_draw, margins)))
    notes = uncounted(everyone, real.sum(), "in no cell")
    total = honesty.total_finding(real.sum(), released.sum())
    return Comparison(measures, sections, notes, total) + judged


def _margin(counts: Array, cells: Any, shape: list[int], axis: int) -> Array:
    if cells is None:
        return np.asarray(counts.reshape(math.prod(shape[:axis]), shape[axis], -1).sum(axis=(0, 2)))
    return np.bincount(cells[axis], counts, shape[axis])


def _draw(margins: list[tuple[Axis, Array, Array]], figure: "Figure") -> None:
    titles = [axis.column.title for axis, _, _ in margins]
    for panel, (axis, real, released) in zip(
        charts.panels(figure, titles, 3), margins, strict=True
    ):
        if axis.ordered:
            edges = charts.positions(axis.column, axis.starts(np.arange(axis.bins + 1)))
            charts.steps(panel, edges, real[: axis.bins], released[: axis.bins])
        else:
            charts.bars(panel, cell_texts(axis), real, released)
    charts.legend(figure)
