"""Fits that are hard to bring home under noise, and the bound on what one record adds."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import dprelease as dp
from dprelease import glm
from dprelease.engines.scanning import Blocks, table_of
from dprelease.glm import trusted
from dprelease.mechanisms import Randomness
from dprelease.metering import Allowance, Meter
from dprelease.metering.scanning import given_blocks
from dprelease.releases.regression.formula import parse

RANGES = {"x": (-10, 10), "gain": (0, 10**5), "y": (0, 1)}
COLUMNS = {name: {"type": "float", "min": a, "max": b} for name, (a, b) in RANGES.items()}
SCHEMA = dp.Schema.from_dict({"unit": "row", "columns": COLUMNS})


def logistic(text, columns, epsilon, seed):
    formula = parse(text, SCHEMA)
    meter = Meter(Allowance.pure(Fraction(epsilon)), row_linear=True, randomness=Randomness(seed))
    blocks = given_blocks(table_of(columns), meter)
    fit = glm.fit(meter, blocks, formula, formula.shape(SCHEMA, "logistic"))
    return fit.coefficients, np.diag(fit.covariance) ** 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_term_that_is_mostly_zero_keeps_its_scale(seed):
    random = np.random.default_rng(seed)
    x, gain = random.normal(size=20_000), random.uniform(2000, 9000, 20_000)
    gain *= random.random(20_000) < 0.08
    y = random.random(20_000) < expit(x - 1 + 3e-4 * gain)
    found, _ = logistic("y ~ x + gain", {"x": x, "gain": gain, "y": y}, 1, seed)
    assert found == pytest.approx([-1, 1, 3e-4], rel=0.4)


@pytest.mark.parametrize("epsilon", [2, 15, 200])
def test_a_rare_outcome_under_a_wrong_model_gets_the_usual_fit(epsilon):
    """Tight clipping would lead to a robust fit, whose slope is far steeper."""
    random = np.random.default_rng(0)
    x = random.normal(size=12_000)
    y = random.random(12_000) < 0.02 + 0.9 * expit(3 * x - 5)
    exact = LogisticRegression(C=1e9).fit(x[:, None], y)
    found, errors = logistic("y ~ x", {"x": x, "y": y}, epsilon, 0)
    assert np.abs(found - np.append(exact.intercept_, exact.coef_)).max() < 2 * errors.max() < 0.5


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize(
    ("text", "scale", "clip"),
    [("I(y * 1e-170) ~ x", 1, 1e-175), ("y ~ x", 1e-320, 1), ("I(y * 1e299) ~ x", 1, 1)],
)
def test_one_record_keeps_to_its_norm_when_floats_run_out(norm, text, scale, clip):
    shape = parse("y ~ x", SCHEMA).shape(SCHEMA, "linear")
    point = trusted.Point(
        parse(text, SCHEMA), shape, norm, np.zeros(2), np.array([1, scale]), np.zeros(2), np.eye(2)
    )
    record = Blocks(table_of({"x": np.zeros(1), "y": np.ones(1)}))
    sums = trusted.derivatives.__wrapped__(record, point, trusted.Clips(clip, 1, spread=True))
    assert np.linalg.norm(sums[0].astype(float), norm) <= trusted.VECTOR_STEPS
    assert np.abs(sums[1:]).max() <= trusted.FACTOR_STEPS**2
