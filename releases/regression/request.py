"""The `regression` release: its checks, and its table of coefficients."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dprelease import glm
from dprelease.engines.scanning import Blocks
from dprelease.family import Flag, Request, option, release_function
from dprelease.glm.design import Family
from dprelease.metering import Allowance, Meter, Records, Rows, Sensitivity
from dprelease.metering.scanning import unit_blocks
from dprelease.release import Output, Procedure, choose
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.options import CONFIDENCE_LEVEL, Confidence
from dprelease.releases.regression.formula import Formula, parse
from dprelease.releases.regression.methods import METHODS
from dprelease.releases.regression.result import COLUMNS, Regression
from dprelease.schema import Schema

FAMILIES: dict[str, Family] = {"linear": "linear", "logistic": "logistic", "poisson": "poisson"}
_MOST_NAMED = 8


class RegressionRequest(Request[Regression]):
    """Coefficients, with standard errors and intervals that cover sampling and noise together.

    Examples
    --------
    >>> fit = releases.regression(people, "log(wage) ~ age + sex * education", epsilon=1)
    >>> fit.predict(rows)
    """

    result = Regression
    methods = METHODS

    formula: str = option(
        "Such as `y ~ a + b`, with interactions (a:b, a*b), transforms (log(a), I(a**2)), C(a) "
        "for an integer's levels, and offset(log(t)).",
        kw_only=False,
        flag=Flag("TEXT"),
    )
    family: str = option("linear, logistic or poisson.", default="linear", flag=Flag("F"))
    confidence: Confidence = option(CONFIDENCE_LEVEL, default=CONFIDENCE, flag=Flag("P"))

    def procedure(self) -> Procedure[Regression]:
        family = choose(FAMILIES, self.family, "family")[1]
        return procedure_for(
            self.data.schema,
            self.formula,
            family,
            self.confidence,
            lambda meter, rows, columns: unit_blocks(rows, columns),
            self.parameters(formula=" ".join(self.formula.split()), family=family),
            gaussian=self.data.offers_delta(self.terms),
        )


regression = release_function("regression", RegressionRequest)


def procedure_for(
    schema: Schema,
    text: str,
    family: Family,
    confidence: float,
    source: Callable[[Meter, Rows, list[str]], Records[Blocks]],
    parameters: dict[str, Any],
    *,
    gaussian: bool,
) -> Procedure[Regression]:
    formula = parse(text, schema)
    shape = formula.shape(schema, family)

    def run(meter: Meter, rows: Rows) -> Output:
        fit = METHODS["newton"](meter, source(meter, rows, formula.columns), formula, shape)
        return _output(fit, formula, shape, confidence, meter.allowance.gaussian)

    return Procedure(
        result=Regression,
        method="newton",
        parameters=parameters,
        columns=COLUMNS,
        run=run,
        gaussian=gaussian,
        row_linear=schema.unit.column is None,
        cells=len(formula.terms),
        expected_error=partial(_expected_error, schema, len(formula.terms)),
    )


def _output(
    fit: glm.Fit, formula: Formula, shape: glm.Shape, confidence: float, gaussian: bool
) -> Output:
    names, variances = [term.name for term in formula.terms], np.diag(fit.covariance)
    errors, noise_share = np.sqrt(variances), (1 - fit.sampling / variances).clip(0, 1)
    reach = stdtrit(max(fit.records - len(names), 4), (1 + confidence) / 2)
    if not gaussian:  # Laplace noise has heavier tails
        reach = reach + noise_share * max(0, -math.log(1 - confidence) / math.sqrt(2) - reach) / 2
    values = (
        names,
        fit.coefficients,
        errors,
        *(fit.coefficients + s * reach * errors for s in (-1, 1)),
    )
    typical = float(np.median(noise_share))
    notes = [
        f"Standard errors are {'clustered by unit' if shape.unit_rows else 'robust'}, and cover "
        f"sampling and privacy together. Privacy makes up {typical:.0%} of a typical variance."
    ]
    if lost := [name for name, flagged in zip(names, fit.undetermined, strict=True) if flagged]:
        more = f" and {len(lost) - _MOST_NAMED} more" * (len(lost) > _MOST_NAMED)
        notes.append(
            f"The data do not determine {', '.join(lost[:_MOST_NAMED])}{more}: there are too few "
            "rows for this epsilon, or terms are collinear, or they predict the outcome perfectly. "
            "Do not rely on those figures. Use fewer terms, or merge rare levels."
        )
    details = {
        "response": formula.response.text,
        "records": max(0, round(fit.records)),
        "confidence": confidence,
        "undetermined": lost,
        "notes": notes,
    }
    table = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
    return Output(table, details, {"covariance": fit.covariance})


def _expected_error(schema: Schema, terms: int, allowance: Allowance) -> dict[str, Any]:
    """A score is typically clipped at four times its usual norm, and gets half of the budget."""
    records = 1 if schema.unit.column else schema.max_rows
    size = 2**20 * records * terms ** (0.5 if allowance.gaussian else 1)
    noise = allowance.noise(Sensitivity(l1=math.ceil(4 * size)))
    return {
        "units_for_noise_to_equal_sampling_error": math.ceil(
            noise.variance / 2**40 * (2 if allowance.gaussian else 4)
        ),
        "basis": "a rough figure, for terms that are not rare and residuals with light tails",
    }
