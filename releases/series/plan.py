"""From a request to a priced plan."""

from dataclasses import replace
from typing import Any

from dprelease.dataset import Dataset
from dprelease.metering import Allowance
from dprelease.metering.rows import is_row_linear
from dprelease.release import Procedure, Terms
from dprelease.release.terms import allowance_for
from dprelease.releases.series.request import Request
from dprelease.releases.series.result import LiveSeries, Series

# Of the variance. Laplace noise smooths better than its variance says, and spends no delta.
GAUSSIAN_MUST_BE_BELOW = 0.7


def make_plan(data: Dataset, request: Request, terms: Terms) -> Procedure[Series]:
    def expected_error(allowance: Allowance) -> dict[str, Any]:
        bound = allowance.noise(request.sensitivity).error_bound() * request.scale
        return {"steps": request.time.bins, "error_of_plain_noise_per_step_95%": bound}

    plan: Procedure[Series] = Procedure(
        result=LiveSeries if request.live else Series,
        method=request.name,
        parameters=request.parameters,
        columns=request.columns,
        run=lambda meter, rows: request.advance(meter, rows, range(request.time.bins), {}),
        gaussian=terms.get("rho") is not None and not request.method.pure,
        row_linear=is_row_linear(data.schema, [request.quantity], request.limits),
        expected_error=expected_error,
        guarantee=f"differential privacy at {level_of(request)}",
    )
    if request.name != "auto" or plan.gaussian or not data.offers_delta(terms):
        return plan
    gaussian = replace(plan, gaussian=True)
    laplace_variance, gaussian_variance = (
        allowance_for(option, terms, data.budget).noise(request.sensitivity).variance
        for option in (plan, gaussian)
    )
    return gaussian if gaussian_variance < GAUSSIAN_MUST_BE_BELOW * laplace_variance else plan


def level_of(request: Request) -> str:
    unit = request.schema.unit
    if unit.kind in ("user", "node"):
        return f"user level, for one {unit.per} at a time" if unit.per else "user level"
    rows = request.schema.max_rows
    return "event level" if rows == 1 else f"user level, if nobody has over {rows} rows"
