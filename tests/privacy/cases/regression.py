"""Regression and survival curves: each family, both kinds of noise, clusters, weights and nulls."""

from functools import partial

from dprelease import releases
from dprelease.releases.regression import METHODS as FITS
from dprelease.releases.survival import METHODS as CURVES
from tests.privacy.case import table_cases

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 6},
    "dose": {"type": "float", "min": 0, "max": 3, "nullable": True},
    "ill": {"type": "integer", "min": 0, "max": 1},
    "sex": {"type": "category", "values": ["F", "M"]},
}


def fits(family, formula, delta):
    release = partial(releases.regression, formula=formula, family=family)
    name, covers = f"regression/{family}", (FITS, "newton")
    return table_cases(name, COLUMNS, release, where="age > 0", covers=covers, delta=delta)


CASES = [
    *fits("linear", "log(dose) ~ age + sex", 1e-6),
    fits("logistic", "sex ~ dose + ill", 0)[0],
    fits("poisson", "age ~ sex + offset(log(dose))", 0)[1],
    *table_cases(
        "survival",
        COLUMNS,
        partial(releases.survival, time="age", event="sex", event_value="M", by="sex"),
        where="age > 0",
        covers=(CURVES, "adaptive"),
    ),
]
