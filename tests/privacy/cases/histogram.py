"""Every histogram method, and the ways in which axes are found privately."""

from fractions import Fraction
from functools import partial

from dprelease.releases.histogram import METHODS, histogram
from tests.privacy.case import Case, table_cases

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 7},
    "sex": {"type": "category", "values": ["F", "M"]},
}
WITH_TEXT = COLUMNS | {"town": {"type": "text"}}
# Any three rows, beside crowds that make a method go on to finer measurements.
CROWDED = {
    "unit": {"max_rows": 3},
    "weight": "weight",
    "columns": {"age": {"type": "integer", "min": 0, "max": 299}},
}
CROWDS = [{"age": age, "weight": 900} for age in (0, 150, 299)]


def in_rho(release):
    """The same call with Gaussian noise, at a rho that is within its epsilon at delta 1e-6."""

    def call(data, epsilon, **terms):
        return release(data, rho=min(Fraction(epsilon) ** 2 / 60, 1000), **terms)

    return call


def crowded(method, *, gaussian):
    release = partial(histogram, by="age", method=method, workload="ranges")
    return Case(
        name=f"histogram/{method}/crowded" + "-rho" * gaussian,
        schema=CROWDED,
        release=in_rho(release) if gaussian else release,
        delta=1e-6 * gaussian,
        background=CROWDS,
    )


def surveyed(method, kind):
    columns = COLUMNS | {"stands_for": {"type": kind, "min": 0, "max": 5}}
    return Case(
        name=f"histogram/{method}/survey-{kind}",
        schema={"unit": "row", "columns": columns, "survey_weight": "stands_for"},
        release=partial(histogram, by="age", method=method),
    )


def cases(name, method, by, *, columns=COLUMNS, workload=None, **options):
    release = partial(histogram, by=by, method=method, workload=workload)
    covers = METHODS, method
    return table_cases(
        f"histogram/{name}", columns, release, where="sex = 'F'", covers=covers, **options
    )


CASES = [
    *(case for method in METHODS for case in cases(method, method, ["age"])),
    *cases("auto-ranges", "auto", ["age"], workload="ranges"),
    *cases("matrix-marginals", "matrix", ["age", "sex"], workload="marginals:1"),
    *cases("matrix-questions", "matrix", ["age:4", "sex"], workload=[{"age": (0, 5)}]),
    *cases("fourier-marginals", "fourier", ["age:3", "sex"], workload="marginals:1"),
    *cases("equal-depth", "flat", ["age:q4"]),
    *cases("text", "flat", ["town", "sex"], columns=WITH_TEXT, delta=1e-6),
    *(surveyed(method, kind) for method in ("auto", "filter") for kind in ("integer", "float")),
    crowded("auto", gaussian=False),
    *(crowded(method, gaussian=True) for method in ("auto", "hierarchical", "efpa", "php")),
]
