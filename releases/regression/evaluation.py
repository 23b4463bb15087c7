"""A regression beside the same fit without noise."""

from fractions import Fraction

import numpy as np

from dprelease import glm
from dprelease.evaluation.comparison import (
    Comparison,
    Measure,
    Section,
    coverage,
    coverage_measure,
    median,
)
from dprelease.evaluation.subject import Subject
from dprelease.mechanisms import Randomness
from dprelease.metering import Allowance, Meter, Rows
from dprelease.metering.scanning import unit_blocks
from dprelease.releases.regression.formula import parse

_NO_NOISE = Allowance.pure(Fraction(10**12))


def compare(subject: Subject) -> Comparison:
    release, engine = subject.release, subject.data.private_engine
    formula = parse(subject.parameters["formula"], release.schema)
    columns = [subject.column(name).name for name in formula.columns]
    blocks = unit_blocks(Rows(engine, engine.schema, subject.data.predicate), columns)
    meter = Meter(_NO_NOISE, row_linear=False, randomness=Randomness(0))
    exact = glm.fit(
        meter, blocks, formula, formula.shape(engine.schema, subject.parameters["family"])
    )
    real, errors = (
        np.where(exact.undetermined, np.nan, part)
        for part in (exact.coefficients, np.sqrt(exact.sampling))
    )
    table = release.table[["term", "estimate", "std_error"]].assign(
        real=real, real_std_error=errors
    )
    known = table.dropna()
    gaps = (known["estimate"] - known["real"]).abs() / known["real_std_error"]
    return Comparison(
        [
            Measure(
                "error_in_std_errors", "Typical error, in sampling standard errors", median(gaps)
            ),
            Measure(
                "widening",
                "Standard errors, over those without noise",
                median(known["std_error"] / known["real_std_error"]),
            ),
            coverage_measure(coverage(real, release.table["low"], release.table["high"])),
        ],
        [Section("terms", "Each term", "Beside the fit to the same rows without noise.", table)],
    )
