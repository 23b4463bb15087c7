"""A series request, checked against the schema: what is summed, over which steps and groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dprelease.arguments import whole_number
from dprelease.engines.base import Amount, Limits, RowCount
from dprelease.errors import InputError
from dprelease.metering import Meter, Rows, Sensitivity
from dprelease.metering.rows import sum_sensitivity
from dprelease.release import Output, choose
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.series.methods import METHODS
from dprelease.releases.series.task import Band, SeriesMethod, Task
from dprelease.releases.series.timeline import Timeline, describe, make_timeline, seasons_of
from dprelease.schema import Schema
from dprelease.schema.axes import Axis, StepAxis, make_axis

MAX_CELLS = 2**24
MAX_GROUPS = 2**16
MAX_FOURIER_WORK = 2**29  # coefficients times cells
COEFFICIENTS = 20
SAMPLED_SHARE = 0.15
AMOUNT_BITS = 20


@dataclass(frozen=True)
class Design:
    schema: Schema
    name: str
    method: SeriesMethod
    live: bool
    time: Timeline
    by: list[Axis]
    quantity: RowCount | Amount
    limits: Limits | None
    options: dict[str, Any]
    confidence: float
    parameters: dict[str, Any]  # from which `parse` makes the same request again

    @property
    def groups(self) -> int:
        return math.prod(axis.size for axis in self.by)

    @property
    def scale(self) -> float:
        """What 1 in the integer sums stands for."""
        return self.quantity.step if isinstance(self.quantity, Amount) else 1

    @property
    def columns(self) -> list[str]:
        value = "sum" if isinstance(self.quantity, Amount) else "count"
        totals = ["total", "total_low", "total_high"] * self.method.traits.totals
        model = ["model_low", "model_high"] * self.method.traits.modelled
        keys = [axis.column.name for axis in (self.time, *self.by)]
        return [*keys, value, "low", "high", *totals, *model]

    @property
    def non_negative(self) -> bool:
        return getattr(self.quantity, "low", 0) >= 0

    @property
    def sensitivity(self) -> Sensitivity:
        return sum_sensitivity(self.schema, self.quantity, [self.time, *self.by], self.limits)

    @property
    def per_step(self) -> int:
        one_step = StepAxis(self.time.column.model_copy(update={"nullable": False}), 0, 1, 1)
        bound = sum_sensitivity(self.schema, self.quantity, [one_step, *self.by], self.limits)
        return int(bound.bound("l1"))

    def advance(self, meter: Meter, rows: Rows, steps: range, state: dict[str, Any]) -> Output:
        # A stream's time column may by now end later than its horizon.
        time = replace(self.time, column=rows.schema.column(self.time.column.name))
        (sums,) = rows.sums([time, *self.by], [self.quantity], self.limits)
        shape = time.bins, self.groups, self.per_step, seasons_of(time)
        run = (self.live and self.method.traits.live) or self.method.run
        options = {k: v / self.scale if k == "drift" else v for k, v in self.options.items()}
        task = Task(meter, sums, *shape, options, steps, state, self.confidence, self.non_negative)
        estimate = run(task)
        cells = np.indices([len(steps), *(a.size for a in self.by)]).reshape(len(self.by) + 1, -1)
        cells[0] += steps.start
        columns = [axis.labels(cell) for axis, cell in zip([time, *self.by], cells, strict=True)]
        for band in filter(None, (estimate.steps, estimate.totals)):
            columns += self._published(band)
        table = pd.DataFrame(dict(zip(self.columns, columns, strict=True)))
        margin = np.asarray(estimate.steps.margin)
        bound = float(margin.max()) * self.scale if np.isfinite(margin).all() else None
        error = None if bound is None else {"confidence": self.confidence, "bound": bound}
        details = {"periods": describe(time, steps), "notes": estimate.notes, "error": error}
        return Output(table, details, estimate.state if self.live else {})

    def _published(self, band: Band) -> list[Any]:
        """The values, and the ends of each interval, stretched where it would miss its value."""
        parts = [band.values, band.centre, np.asarray(band.margin)]
        # Decided by size alone: how the integers are held could tell of the exact sums.
        whole = band.values.dtype.kind != "f" and max(np.abs(part).max() for part in parts) < 2**61
        values, centre, margin = (part.astype(np.int64 if whole else float) for part in parts)
        ends = [(centre - margin, centre + margin)]
        if self.method.traits.modelled:
            spread = band.model_margin
            ends.append(ends[0] if spread is None else (values - spread, values + spread))
            if self.non_negative:
                ends = [(np.maximum(low, 0), np.maximum(high, 0)) for low, high in ends]
        parts = [values]
        for low, high in ends:
            parts += [np.minimum(low, values), np.maximum(high, values)]
        decimals = 3 - math.floor(math.log10(self.scale))
        return [(part.ravel() * self.scale).round(decimals) + 0 for part in parts]


def parse(
    schema: Schema,
    method: str,
    *,
    live: bool,
    time: str,
    every: Any,
    start: Any,
    end: Any,
    by: str | Sequence[str],
    sum: str | None,
    per_step: Any,
    confidence: float = CONFIDENCE,
    **given: Any,
) -> Design:
    """`given` holds the options of particular methods."""
    name, chosen = choose(METHODS, method)
    if live and chosen.traits.live is None:
        raise InputError(f"Method {name} needs the whole history at once, so cannot be a stream.")
    timeline = make_timeline(schema.column(time), every, start, end)
    specs = [by] if isinstance(by, str) else [str(spec) for spec in by or ()]
    parts = [spec.partition(":") for spec in specs]
    axes: list[Axis] = [make_axis(schema.column(column), bins or None) for column, _, bins in parts]
    groups = math.prod(axis.size for axis in axes)
    if groups > MAX_GROUPS or groups * timeline.bins > MAX_CELLS:
        raise InputError(
            f"That is {timeline.bins:,} steps of {groups:,} groups. A series has at most "
            f"{MAX_GROUPS:,} groups and {MAX_CELLS:,} cells. Use longer steps or fewer groups."
        )
    given = {key: value for key, value in given.items() if value is not None}
    if unused := sorted(given.keys() - chosen.traits.options):
        raise InputError(f"Method {name} takes no `{unused[0]}`.")
    options = _options(chosen, given, timeline.bins, groups)
    quantity = RowCount() if sum is None else _amount(schema, sum)
    cap = None if per_step is None else whole_number(per_step, "per_step", 1, 10**12)
    texts = {"every": every, "start": start, "end": end}
    parameters: dict[str, Any] = {
        key: None if value is None else str(value) for key, value in texts.items()
    }
    parameters |= {"time": timeline.column.name, "by": specs, "per_step": cap, **options}
    parameters["sum"] = getattr(quantity, "column", None)
    if confidence != CONFIDENCE:
        parameters["confidence"] = confidence
    limits = _limits(schema, cap)
    return Design(
        schema,
        name,
        chosen,
        live,
        timeline,
        axes,
        quantity,
        limits,
        options,
        confidence,
        parameters,
    )


def _options(
    method: SeriesMethod, given: dict[str, Any], steps: int, groups: int
) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if "coefficients" in method.traits.options:
        most = min((steps + 1) // 2, MAX_FOURIER_WORK // (steps * groups))
        wanted = given.get("coefficients", min(COEFFICIENTS, most))
        options["coefficients"] = whole_number(wanted, "coefficients", 1, most)
    if "samples" in method.traits.options:
        wanted = given.get("samples", math.ceil(SAMPLED_SHARE * steps))
        options["samples"] = whole_number(wanted, "samples", 1, steps)
    if "drift" in given:
        try:
            options["drift"] = float(given["drift"])
        except (TypeError, ValueError):
            options["drift"] = math.nan
        if not 0 <= options["drift"] <= 1e50:
            raise InputError("drift is a number from 0 up: how far one step typically moves.")
    return options


def _amount(schema: Schema, name: str) -> Amount:
    column = schema.column(name)
    if not column.numeric or not column.bounded:
        raise InputError(f"To be summed, {column.name!r} must be a number with `min` and `max`.")
    largest = max(abs(column.low), abs(column.high))
    if not 1e-100 < largest < 1e100:
        raise InputError(f"To be summed, {column.name!r} needs a bound from 1e-100 to 1e100.")
    if column.type == "integer":
        return Amount(column.name, column.low, column.high)
    step = 2.0 ** (math.frexp(largest)[1] - AMOUNT_BITS)
    low, high = (math.floor(bound / step + 0.5) for bound in (column.low, column.high))
    return Amount(column.name, low, high, step)


def _limits(schema: Schema, per_step: int | None) -> Limits | None:
    if per_step is None or per_step >= schema.max_rows:
        return None
    if schema.unit.column is None:
        raise InputError(
            "A cap per step needs to know whose rows are whose: a schema with "
            "`unit: {column: NAME, max_rows: N}`."
        )
    return Limits(rows_per_group=per_step, axes=1)
