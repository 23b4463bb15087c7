"""The `survival` release: its checks, and its table of curves."""

from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from dprelease.family import Flag, Request, option, release_function
from dprelease.metering import Allowance, Meter, Rows, Sensitivity
from dprelease.metering.scanning import row_blocks
from dprelease.release import Output, Procedure
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.options import CONFIDENCE_LEVEL, Confidence
from dprelease.releases.survival.curve import estimate
from dprelease.releases.survival.methods import METHODS
from dprelease.releases.survival.result import COLUMNS, Survival, group_values, medians
from dprelease.releases.survival.study import Study, read_study
from dprelease.schema import Schema

_MOST_MEDIANS_NOTED = 6


class SurvivalRequest(Request[Survival]):
    """Kaplan–Meier curves, with bands that cover sampling and noise together.

    Examples
    --------
    >>> curves = releases.survival(patients, "days", "died", by="arm", epsilon=1)
    >>> curves.medians
    """

    result = Survival
    methods = METHODS

    time: str = option("Each row's length of follow-up.", kw_only=False, flag=Flag("COL"))
    event: str = option(
        "Whether follow-up ended with the event (1, yes, true), or was censored.",
        kw_only=False,
        flag=Flag("COL"),
    )
    by: str | None = option(
        "A curve for each value of this column.", default=None, flag=Flag("COL")
    )
    event_value: Annotated[
        str | int | None, BeforeValidator(lambda v: v if v is None else str(v))
    ] = option(
        "The value that marks an event, if not 1, yes or true.",
        default=None,
        flag=Flag("V", type=str),
    )
    confidence: Confidence = option(CONFIDENCE_LEVEL, default=CONFIDENCE, flag=Flag("P"))

    def procedure(self) -> Procedure[Survival]:
        schema, value = self.data.schema, self.event_value
        study = read_study(
            schema, self.time, self.event, self.by, value if value is None else str(value)
        )
        return Procedure(
            result=Survival,
            method="adaptive",
            parameters=self.parameters(time=study.time, event=study.event, by=study.by),
            columns=[*filter(None, [study.by]), *COLUMNS],
            run=partial(_run, schema, study, self.confidence),
            gaussian=self.rho is not None,
            cells=32 * study.groups,
            expected_error=partial(_expected_error, schema),
        )


survival = release_function("survival", SurvivalRequest)


def _run(schema: Schema, study: Study, confidence: float, meter: Meter, rows: Rows) -> Output:
    groups = METHODS["adaptive"](meter, row_blocks(rows, study.columns), study)
    unit_rows = schema.max_rows if schema.unit.column else 1
    curves = [estimate(bins, confidence, unit_rows) for bins in groups]
    steps, *figures = map(np.concatenate, zip(*curves, strict=True))
    table = pd.DataFrame(dict(zip(COLUMNS, [study.times(steps), *figures], strict=True)))
    if study.by:
        values = group_values(schema.column(study.by))
        table.insert(0, study.by, values.repeat([len(curve.steps) for curve in curves]))
    notes = [
        "The band holds the population's curve at each time, and covers sampling and privacy "
        "together. Where too few are left to tell, the curve stays level and the band reaches 0."
    ]
    if unit_rows > 1:
        notes.append(
            f"Bands are widened for up to {unit_rows} rows of one unit, which may be alike."
        )
    if study.groups <= _MOST_MEDIANS_NOTED:
        notes += [_median_note(study.by, row) for row in medians(table, study.by).to_numpy(object)]
    sizes = [max(0, round((bins.events + bins.censored).sum())) for bins in groups]
    return Output(table, {"confidence": confidence, "group_sizes": sizes, "notes": notes})


def _median_note(by: str | None, row: Any) -> str:
    median, low, high = ("not reached" if pd.isna(time) else f"{time:g}" for time in row[-3:])
    group = f" where {by} is {'missing' if pd.isna(row[0]) else row[0]}" if by else ""
    return f"Median survival{group}: {median}" + (
        "." if pd.isna(row[-2]) else f" (from {low} to {high})."
    )


def _expected_error(schema: Schema, allowance: Allowance) -> dict[str, Any]:
    """Noise from about forty bins, over the size of the group."""
    noise = allowance.noise(Sensitivity(l1=schema.max_rows)).variance ** 0.5
    return {
        "rows_in_a_group_for_an_error_of_0.01": round(3000 * noise),
        "basis": "a rough figure, for the part of a curve where a tenth are still at risk",
    }
