"""The procedure that buys a summary, which is the only step of a budgeted valuation that costs."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from dprelease.engines.base import Table
from dprelease.metering import Allowance, Meter, Noisy, Records, Rows, Sensitivity
from dprelease.release import Output, Procedure
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.valuation import sources
from dprelease.valuation.calibration import WeightCalibration, can_calibrate
from dprelease.valuation.grid import Grid
from dprelease.valuation.guide import LinearGuide
from dprelease.valuation.result import Valuation
from dprelease.valuation.study import Study
from dprelease.valuation.summary import SIZES_SHARE, Summary, measure
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.statistics import STEPS, Layout, class_counts, gradient_sum

BY_GROUP = "differential privacy"
BY_ROW = "joint differential privacy: each value is for its row's owner only"

_SUMMARY_COLUMNS = ("cell", "label", "count")
_COUNTS_BEFORE_CALIBRATION = Fraction(1, 5)
_WORTHWHILE_CALIBRATION = 0.4  # below this share learned, better counts are worth more
_EPSILON_FOR_SINGLE_ROWS = 50  # from here on, further levels tell more than a gradient does
_LEAST_ROWS = 10_000  # in a surrogate by row, so that drawing it adds little noise
_INTERVAL_NOTE = (
    "model_low and model_high cover the privacy noise and the sampling, as std_error does where it "
    "is given. For what the summary leaves out they make an allowance, which is not a bound."
)
_BOUNDS_NOTE = (
    "low and high assume nothing, so are infinite unless the summary holds the very rows."
)
_ROWS_NOTE = (
    "At this epsilon the stored summary comes close to the rows themselves. Guard it, and the "
    "ledger, like the data."
)
_BY_ROW_NOTE = (
    "Epsilon covers the summary, not the values of rows. Whoever has the summary and a row's value "
    "can often work out that row. A row's std_error covers sampling alone."
)


def summary_procedure(
    study: Study, *, max_rows: int, gaussian: bool, confidence: float
) -> Procedure[Valuation]:
    """A tree of noisy counts. By row, a model may buy the gradient sum in place of further levels.

    A row is in one count of each level and its gradient is clipped, so all sensitivities follow the
    unit's rows. Group values are computed from the noisy counts and public rows, so are private
    too: the user's model never sees a real row. By row, the summary is the release. A value
    computed from it and one owner's rows tells that owner no more about the others than the summary
    does (the billboard lemma, Hsu et al. 2014).
    """
    layout, groups = study.layout, study.groups
    study.rehearse()

    def run(meter: Meter, rows: Rows) -> Output:
        table = rows.table([*study.encoder.names, *([groups.name] if groups else [])])
        used = study.linear_layout(format_one=True) if meter.resumes_format_one else layout
        summary, state = _buy(meter, table, study, used)
        if not meter.resumes_format_one:
            state["cells"] = used.grid.donor_cells()
        details: dict[str, Any] = {
            "count_std_error": float(np.sqrt(summary.variance)),
            "error": None,
        }
        details["detail"] = round(study.surrogates.detail(summary), 3)
        cautions = [_ROWS_NOTE] if summary.levels and summary.levels[-1].variance < 0.1 else []
        if not groups:
            details["notes"] = [_BY_ROW_NOTE, *cautions]
            return Output(_summary_table(study, used.grid, summary), details, state)
        cells = study.donor_cells(state)
        found = sources.group_values(study, summary, cells)
        notes = [_INTERVAL_NOTE, *[_BOUNDS_NOTE] * study.method.closed_form, *cautions]
        notes += [f"These values are {study.what_is_valued}."] * study.method.closed_form
        notes += study.notes_on_failures(lambda: sources.surrogate(study, summary, cells))
        return Output(
            sources.with_intervals(study, summary, found, confidence),
            details | sampling_facts(found) | {"notes": notes},
            state | {"history": np.array(found.history)},
        )

    def expected_error(allowance: Allowance) -> dict[str, Any]:
        calibrates = _may_calibrate(study, layout, allowance.epsilon() / max_rows)
        share = _COUNTS_BEFORE_CALIBRATION if calibrates else 1 - SIZES_SHARE
        noise = allowance.noise(Sensitivity(l1=1, monotone=True).times(max_rows), share)
        return {
            "values": study.what_is_valued,
            "counts": int(np.prod(layout.shape)),
            "error_per_count_95%": noise.error_bound(0.95),
        }

    errors = ["std_error"] * study.method.sampled + ["low", "high"] * study.method.closed_form
    columns = ("value", *errors, "model_low", "model_high")
    return Procedure(
        result=Valuation,
        method=study.method.name,
        parameters=study.parameters
        | ({} if confidence == CONFIDENCE else {"confidence": confidence}),
        columns=(groups.name, *columns) if groups else _SUMMARY_COLUMNS,
        run=run,
        gaussian=gaussian,
        needs_records=True,
        expected_error=expected_error,
        guarantee=BY_GROUP if groups else BY_ROW,
    )


def surrogate_of(study: Study, release: Valuation) -> Task:
    """The surrogate that a by-row release gives."""
    counts, state = np.asarray(release.table["count"], dtype=float)[None], release.state
    if "total_pull" in state:
        calibration = WeightCalibration(
            study.linear_layout(format_one="cells" not in state), counts
        )
        return calibration.surrogate(state["total_pull"], *state["variances"])
    summary, cells = Summary.of_state(state | {"counts": counts}), study.donor_cells(state)
    return study.task(*study.surrogates.draw(summary, cells, 0, least_rows=_LEAST_ROWS))


def sampling_facts(found: Values) -> dict[str, Any]:
    return {"samples": found.samples, "converged": found.converged} if found.samples else {}


def _buy(
    meter: Meter, table: Records[Table], study: Study, layout: Layout[Grid]
) -> tuple[Summary, dict[str, Any]]:
    """Rough counts say whether the rest is better spent on the gradient sum or on better counts."""
    epsilon = 0 if meter.resumes_format_one else meter.allowance.epsilon() / table.max_contribution
    if _may_calibrate(study, layout, epsilon):
        rough = _flat(meter.noise(class_counts(table, layout), _COUNTS_BEFORE_CALIBRATION))
        calibration = WeightCalibration(layout, rough.counts)
        bound = Sensitivity(l1=STEPS).times(table.max_contribution)
        noise = meter.allowance.noise(bound, meter.left)
        if calibration.share_learned(noise.variance) >= _WORTHWHILE_CALIBRATION:
            total = meter.noise(gradient_sum(table, calibration), meter.left)
            variances = np.array([total.variance, rough.variance])
            return rough, {"total_pull": total.values.astype(float), "variances": variances}
    if meter.resumes_format_one:  # which stopped at the first level
        summary = _flat(meter.noise(class_counts(table, layout), meter.left))
    else:
        summary = measure(meter, table, layout, study.surrogates.rulers, study.digits)
    return summary, summary.state()


def _flat(noisy: Noisy) -> Summary:
    return Summary(noisy.values.astype(float), noisy.variance)


def _may_calibrate(study: Study, layout: Layout[Grid], epsilon: Fraction | int) -> bool:
    return (
        not (study.groups or study.method.closed_form)
        and epsilon < _EPSILON_FOR_SINGLE_ROWS
        and isinstance(layout.grid.guide, LinearGuide)
        and can_calibrate(layout)
    )


def _summary_table(study: Study, grid: Grid, summary: Summary) -> pd.DataFrame:
    cells = pd.MultiIndex.from_product(
        [range(grid.shape[0]), study.encoder.class_names or grid.labels], names=_SUMMARY_COLUMNS[:2]
    )
    return cells.to_frame(index=False).assign(count=list(map(int, summary.counts[0])))
