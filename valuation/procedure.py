"""The procedure that buys a summary, which is the only step of a budgeted valuation that costs."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from dprelease.engines.base import Table
from dprelease.metering import Allowance, Meter, Noisy, Records, Rows, Sensitivity
from dprelease.release import Output, Procedure
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.margins import reach
from dprelease.valuation.calibration import WeightCalibration, can_calibrate
from dprelease.valuation.result import Valuation
from dprelease.valuation.study import Study
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array
from dprelease.valuation.trusted.statistics import STEPS, class_counts, gradient_sum

BY_GROUP = "differential privacy"
BY_ROW = "joint differential privacy: each value is for its row's owner only"

_SUMMARY_COLUMNS = ("cell", "label", "count")
_INTERVALS = ("low", "high", "model_low", "model_high")
_COUNTS_BEFORE_CALIBRATION = Fraction(1, 5)
_WORTHWHILE_CALIBRATION = 0.4  # below this share learned, better counts are worth more
_INTERVAL_NOTE = (
    "model_low and model_high cover the noise in a group's own counts. Nothing bounds what the "
    "summary leaves out, so low and high are infinite."
)
_BY_ROW_NOTE = (
    "Epsilon covers the summary, not the values of rows. Whoever has the summary and a row's value "
    "can often work out that row."
)
_SAMPLING_NOTE = "std_error covers sampling, not privacy noise."


def summary_procedure(
    study: Study, *, max_rows: int, gaussian: bool, confidence: float
) -> Procedure[Valuation]:
    """One noisy count per group, cell and class; by row, a model may also buy the gradient sum.

    A row is in one count and its gradient is clipped, so both sensitivities follow the unit's rows.
    Group values are computed from the noisy counts and public rows, so are private too. By row,
    the summary is the release. A value computed from it and one owner's rows tells that owner no
    more about the others than the summary does (the billboard lemma, Hsu et al. 2014).
    """
    layout, groups = study.layout, study.groups

    def run(meter: Meter, rows: Rows) -> Output:
        table = rows.table([*study.encoder.names, *([groups.name] if groups else [])])
        if groups:
            return _by_group(meter, table, study, confidence)
        summary = _by_row(meter, table, study)
        return replace(summary, details=summary.details | {"notes": [_BY_ROW_NOTE]})

    def expected_error(allowance: Allowance) -> dict[str, Any]:
        share = _COUNTS_BEFORE_CALIBRATION if _may_calibrate(study) else Fraction(1)
        noise = allowance.noise(Sensitivity(l1=1, monotone=True).times(max_rows), share)
        return {
            "counts": int(np.prod(layout.shape)),
            "error_per_count_95%": noise.error_bound(0.95),
        }

    errors = _INTERVALS if study.method.closed_form else ()  # std_error follows if it samples
    return Procedure(
        result=Valuation,
        method=study.method.name,
        parameters=study.parameters
        | ({} if confidence == CONFIDENCE else {"confidence": confidence}),
        columns=(groups.name, "value", *errors) if groups else _SUMMARY_COLUMNS,
        run=run,
        gaussian=gaussian,
        needs_records=True,
        expected_error=expected_error,
        guarantee=BY_GROUP if groups else BY_ROW,
    )


def surrogate_of(study: Study, summary: Valuation) -> Task:
    """The surrogate that a by-row release gives."""
    counts, state = np.asarray(summary.table["count"], dtype=float)[None], summary.state
    if not state:
        return study.layout.grid.surrogate(counts, grouped=False)
    return WeightCalibration(study.layout, counts).surrogate(
        state["total_pull"], *state["variances"]
    )


def sampling_facts(found: Values) -> dict[str, Any]:
    return {"samples": found.samples, "converged": found.converged} if found.samples else {}


def _by_group(meter: Meter, table: Records[Table], study: Study, confidence: float) -> Output:
    noisy = meter.noise(class_counts(table, study.layout), 1)
    counts = noisy.values.astype(float)
    found = study.group_values(counts, noisy.variance)
    values, details = study.group_table(found), _count_facts(noisy) | sampling_facts(found)
    if study.method.closed_form:
        bound = reach(noisy.noise, confidence) * float(values.pop("std_error").max())
        ends = -np.inf, np.inf, found.values - bound, found.values + bound
        values = values.assign(**dict(zip(_INTERVALS, ends, strict=True)))
        details["notes"] = [_INTERVAL_NOTE]
    elif found.samples:
        details["notes"] = [_SAMPLING_NOTE]
    return Output(values, details, {"counts": counts, "history": np.array(found.history)})


def _by_row(meter: Meter, table: Records[Table], study: Study) -> Output:
    """Rough counts say whether the rest is better spent on the gradient sum or on better counts."""
    counts = class_counts(table, study.layout)
    if _may_calibrate(study):
        noisy = meter.noise(counts, _COUNTS_BEFORE_CALIBRATION)
        calibration = WeightCalibration(study.layout, noisy.values.astype(float))
        noise = meter.allowance.noise(
            Sensitivity(l1=STEPS).times(table.max_contribution), meter.left
        )
        if calibration.share_learned(noise.variance) >= _WORTHWHILE_CALIBRATION:
            total = meter.noise(gradient_sum(table, calibration), meter.left)
            state = {
                "total_pull": total.values.astype(float),
                "variances": np.array([total.variance, noisy.variance]),
            }
            return Output(_summary_table(study, noisy.values), _count_facts(noisy), state)
    noisy = meter.noise(counts, meter.left)
    return Output(_summary_table(study, noisy.values), _count_facts(noisy))


def _may_calibrate(study: Study) -> bool:
    return not (study.groups or study.method.closed_form) and can_calibrate(study.layout)


def _count_facts(noisy: Noisy) -> dict[str, Any]:
    return {"count_std_error": float(np.sqrt(noisy.variance)), "error": None}


def _summary_table(study: Study, counts: Array) -> pd.DataFrame:
    grid = study.layout.grid
    cells = pd.MultiIndex.from_product(
        [range(grid.shape[0]), study.encoder.class_names or grid.labels], names=_SUMMARY_COLUMNS[:2]
    )
    return cells.to_frame(index=False).assign(count=counts[0])
