"""The `histogram` release: its checks, its plan, and what a dry run can foresee."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from pydantic import SkipValidation

from dprelease.engines.base import UnitCount
from dprelease.errors import InputError
from dprelease.family import METHOD, Flag, option, release_function
from dprelease.metering import Allowance, Meter, Records, Rows, Sensitivity
from dprelease.metering.rows import sum_sensitivity
from dprelease.metering.survey import SurveyWeight
from dprelease.release import Output, Procedure, choose
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.keys import key_limits
from dprelease.releases.common.labels import printable
from dprelease.releases.common.options import CONFIDENCE_LEVEL, Confidence, TidiedRequest
from dprelease.releases.common.questions import (
    LONG_AXIS,
    Questions,
    Wanted,
    default_workload,
    is_table,
    read_workload,
)
from dprelease.releases.common.weights import weight_notes
from dprelease.releases.histogram.counts import Counts
from dprelease.releases.histogram.grouping import (
    DEPTH_SHARE,
    KEYS_SHARE,
    By,
    Grouping,
    axis_state,
    cells_apart,
    read_groupings,
    settle,
)
from dprelease.releases.histogram.intervals import FlatErrors
from dprelease.releases.histogram.methods import METHODS
from dprelease.releases.histogram.methods.filter import threshold
from dprelease.releases.histogram.result import Histogram
from dprelease.releases.histogram.task import MOST_CELLS, Estimate, HistogramMethod, Task
from dprelease.releases.inference.answers import stated_error
from dprelease.releases.inference.tidying import Tidying
from dprelease.schema import Schema
from dprelease.schema.axes import Axis

NO_INTERVAL = "This method's bias depends on the data, so its counts and answers have no interval."
_FORESEEN_BOXES = 21


class HistogramRequest(TidiedRequest[Histogram]):
    """Noisy counts of rows, for every combination of the `by` columns' cells.

    Examples
    --------
    >>> ages = releases.histogram(people, ["age:10", "sex"], epsilon=0.2, name="ages")
    >>> ages.count(age=(20, 59))
    """

    result = Histogram
    methods = METHODS

    by: SkipValidation[By] = option(
        "Columns, each as `COL[:BINS]`. Bins are a count (age:10), edges (age:0,18,65,100), a "
        "period (day:month), or a number of equal-depth bins (age:q4). In Python, also a mapping "
        "from columns to bins.",
        kw_only=False,
        flag=Flag("COL[:BINS]", type=list[str]),
    )
    method: str = option(METHOD, default="auto", flag=Flag("M"))
    workload: SkipValidation[Questions | None] = option(
        "What the counts should answer best: cells, ranges, marginals, marginals:K, or a file or "
        f"list of questions. Default: ranges if a number or time has {LONG_AXIS} bins or more, "
        "else cells.",
        default=None,
        flag=Flag("KIND|FILE"),
        is_file=True,
    )
    confidence: Confidence = option(CONFIDENCE_LEVEL, default=CONFIDENCE, flag=Flag("P"))

    def procedure(self) -> Procedure[Histogram]:
        name, method = choose(METHODS, self.method)
        schema = self.data.schema
        groupings = read_groupings(self.by, schema)
        columns = [grouping.column for grouping in groupings]
        shape = tuple(grouping.size for grouping in groupings)
        workload = self.workload
        if workload is None:
            workload = default_workload(shape, [grouping.ordered for grouping in groupings], name)
        inputs = [self.data.public_input(workload, "workload")] if is_table(workload) else []
        wanted = read_workload(workload, columns)
        most_cells = _checked_size(math.prod(shape), wanted.axis_sets(columns), name)
        design = _Design(
            schema, groupings, method, most_cells, wanted, self.tidying, self.confidence
        )
        return Procedure(
            result=Histogram,
            method=name,
            parameters=self.parameters(by=[g.label for g in groupings], workload=wanted.to_json()),
            columns=[*(column.name for column in columns), "count"],
            run=design.run,
            cells=math.prod(shape),
            public_inputs=inputs,
            gaussian=self.rho is not None,
            keys=KEYS_SHARE if design.texts else Fraction(0),
            expected_error=design.expected_error,
        )


histogram = release_function("histogram", HistogramRequest)


def _checked_size(cells: int, axis_sets: list[tuple[int, ...]], method: str) -> int:
    """The most cells that `method` takes, if that is enough."""
    limits = {name: each.traits.limit(axis_sets) for name, each in METHODS.items()}
    if cells > limits[method]:
        able = [name for name, limit in limits.items() if cells <= limit]
        raise InputError(
            f"This histogram would have {cells:,} cells, and method {method} takes at "
            f"most {limits[method]:,} for this workload. Use fewer columns or bins"
            + (f", or one of these methods: {', '.join(able)}." if able else ".")
        )
    return limits[method]


@dataclass(frozen=True)
class _Design:
    """A request that has been checked against the schema."""

    schema: Schema
    groupings: list[Grouping]
    method: HistogramMethod
    most_cells: int
    wanted: Wanted
    tidying: Tidying
    confidence: float

    @property
    def texts(self) -> list[Grouping]:
        return [grouping for grouping in self.groupings if grouping.axis is None]

    def run(self, meter: Meter, rows: Rows) -> Output:
        axes = settle(self.groupings, meter, rows, self.most_cells)
        if not all(axis.size for axis in axes):  # no text value was common enough
            estimate = Estimate(np.zeros(0, dtype=np.int64))
        else:
            sparse = self.method.traits.sparse
            records = (rows.sparse_weighted_counts if sparse else rows.weighted_counts)(axes)
            estimate = self._estimate(meter, records, axes)
        cells, apart = printable(estimate.cells), self._apart(axes)
        counts = Counts(axes, cells, estimate.errors, estimate.places, self.confidence, apart)
        table = counts.tidied(self.tidying)
        state = {
            "axes": [axis_state(axis) for axis in axes],
            "errors": estimate.errors and estimate.errors.state(),
            "places": estimate.places,
            "apart": apart,
        }
        if self.tidying or estimate.places is not None:  # else the table holds them
            state["cells"] = counts.cells
        details = {
            "cells": math.prod(counts.shape),
            "error": stated_error(table, self.confidence, counts.interval_names),
            "tidying": self.tidying.to_json(),
            "notes": self._notes(counts),
        }
        return Output(table, estimate.details | details, state)

    def _estimate(self, meter: Meter, records: Records[Any], axes: list[Axis]) -> Estimate:
        shape, ordered = zip(*((axis.size, axis.ordered) for axis in axes), strict=True)
        workload, apart = self.wanted.over(axes), self._apart(axes)
        task = Task(meter, records, shape, ordered, workload, apart, self.confidence)
        return self.method.run(task).in_steps_of(SurveyWeight.of(self.schema).step)

    def _apart(self, axes: list[Axis]) -> tuple[int, ...]:
        pairs = zip(axes, self.groupings, strict=True)
        return tuple(cells_apart(axis, grouping.named) for axis, grouping in pairs)

    @property
    def _most_records(self) -> int:
        return self.schema.max_rows * SurveyWeight.of(self.schema).most_steps

    def _notes(self, counts: Counts) -> list[str]:
        notes = self.tidying.notes() + weight_notes(self.schema)
        if counts.errors is None and all(counts.shape):
            notes.append(NO_INTERVAL)
        if math.prod(counts.shape) > MOST_CELLS:
            notes.append("Only cells that passed the threshold are listed. The rest count as 0.")
        for grouping in self.groupings:
            name = grouping.column.name
            if grouping.axis is None:
                notes.append(f"Rows whose {name} was too rare to publish are in no cell.")
            elif grouping.depth:
                notes.append(f"The edges of {name} were chosen privately, within this charge.")
        return notes

    def expected_error(self, allowance: Allowance) -> dict[str, Any]:
        level = f"{100 * self.confidence:g}%"
        return {key.format(level): value for key, value in self._foreseen(allowance).items()}

    def _foreseen(self, allowance: Allowance) -> dict[str, Any]:
        """The method's own figures if they are the same on all data, or else those of `flat`."""
        axes = [g.axis for g in self.groupings if g.axis is not None and not g.depth]
        share = 1 - DEPTH_SHARE * any(grouping.depth for grouping in self.groupings)
        size = math.prod(grouping.size for grouping in self.groupings)
        reach, step = self._most_records, SurveyWeight.of(self.schema).step
        if self.method.traits.oblivious and len(axes) == len(self.groupings):
            return self._rehearse(allowance, axes)
        flat = FlatErrors.of(allowance.noise(Sensitivity(l1=reach), share), self.confidence)
        figures: dict[str, Any] = {"error_per_cell_{}": flat.bound * step}
        if not self.texts:
            figures["error_of_the_total_{}"] = flat.reach(size, self.confidence) * step
        if self.method.traits.sparse and not self.texts:
            least = threshold(reach / allowance.epsilon(share), size) * step
            figures = {"error_per_cell_{}": flat.bound * step, "least_published_count": least}
        elif self.method is not METHODS["flat"]:
            figures["basis"] = "these are flat's figures; this method's own depend on the data"
        if self.texts:
            text, each = [self.texts[0].column], Fraction(1, len(self.texts))
            limits = key_limits(self.schema, text, allowance, each)
            bound = sum_sensitivity(self.schema, UnitCount(), text, limits)
            figures["units_to_publish_a_text_value"] = allowance.threshold(bound, each).threshold
        return figures

    def _rehearse(self, allowance: Allowance, axes: list[Axis]) -> dict[str, Any]:
        """Run on a table of zeros, for the intervals alone."""
        shape = [axis.size for axis in axes]
        nothing = Records(np.zeros(shape, dtype=np.int64), (), True, self._most_records)
        estimate = self._estimate(Meter(allowance, row_linear=True), nothing, axes)
        counts = Counts(axes, estimate.cells.ravel(), estimate.errors, None, self.confidence)
        figures = {
            "error_per_cell_{}": counts.typical_error([None] * len(axes)),
            "error_of_the_total_{}": counts.typical_error([np.ones(n, bool) for n in shape]),
        }
        workload = self.wanted.over(axes)
        if workload.kind != "cells":
            boxes = workload.boxes(shape, [axis.ordered for axis in axes])
            masks = (
                [
                    (a <= np.arange(n)) & (np.arange(n) < b)
                    for (a, b), n in zip(box, shape, strict=True)
                ]
                for box in boxes[:: -(-len(boxes) // _FORESEEN_BOXES)]
            )
            errors = [counts.typical_error(mask) or 0 for mask in masks]
            figures["error_of_a_typical_question_{}"] = float(np.median(errors))
        return figures
