"""Regressions beside statsmodels, on awkward data, and through each way in."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.ensemble import BaggingRegressor
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dprelease as dp
from dprelease import glm, releases
from dprelease.engines import scanning
from dprelease.mechanisms import Randomness
from dprelease.metering import Meter
from dprelease.metering.scanning import given_blocks
from dprelease.releases.regression import PrivateRegression
from dprelease.releases.regression.formula import parse
from tests.samples import charges

COLUMNS = {
    "x": {"type": "float", "min": -1000, "max": 1000, "nullable": True},
    "year": {"type": "integer", "min": 1900, "max": 2100},
    "g": {"type": "category", "values": ["a", "b", "c"]},
    "h": {"type": "category", "values": ["no", "yes"]},
    "y": {"type": "float", "min": -100, "max": 100},
    "won": {"type": "integer", "min": 0, "max": 1},
    "visits": {"type": "integer", "min": 0, "max": 500},
}
KINDS = {"linear": "Gaussian", "logistic": "Binomial", "poisson": "Poisson"}


def sample(size=1500, seed=0):
    random = np.random.default_rng(seed)
    x, g = random.normal(size=size), random.choice(list("abc"), size, p=[0.5, 0.3, 0.2])
    line = 0.2 + 0.5 * x - 0.4 * (g == "b")
    return pd.DataFrame(
        {
            "person": np.arange(size) // 3,
            "x": x,
            "year": random.integers(2000, 2020, size),
            "g": g,
            "h": random.choice(["no", "yes"], size),
            "y": line + random.normal(size=size) * (1 + (g == "c")),
            "won": (random.logistic(size=size) < line) * 1,
            "visits": random.poisson(np.exp(line) * random.gamma(4, 0.25, size)),
        }
    )


def register(ledger, rows, unit="row", delta=0, **more):
    schema = dp.Schema.from_dict({"unit": unit, "columns": COLUMNS} | more)
    return ledger.register("d", rows, schema, dp.Budget(10**6, 10 * delta), public=True)


def assert_matches(fit, exact):
    table = fit.table.set_index("term")
    assert sorted(table.index) == sorted(exact.params.index)
    assert ((table["estimate"] - exact.params).abs() / exact.bse).max() < 0.1
    assert (table["std_error"] / exact.bse - 1).abs().max() < 0.1


@pytest.mark.parametrize(
    ("formula", "family", "delta"),
    [
        ("y ~ x * g + year + I(year ** 2)", "linear", 0),
        ("y ~ 0 + g + g:h + x:h", "linear", 1e-6),
        ("np.log(visits + 1) ~ C(g, Treatment('b')) + C(won) + I(x > 0)", "linear", 0),
        ("won ~ x + g * h", "logistic", 0),
        ("visits ~ x + g + year", "poisson", 1e-6),
    ],
)
def test_without_noise_it_is_statsmodels(ledger, formula, family, delta):
    rows = sample()
    rows.loc[::50, "x"] = np.nan
    rows["x"] = rows["x"].fillna(0) if "I(x" in formula else rows["x"]
    data = register(ledger, rows, delta=delta)
    fit = releases.regression(data, formula, family=family, epsilon=10**5, delta=delta, seed=0)
    exact = smf.glm(formula, rows, family=getattr(sm.families, KINDS[family])()).fit(cov_type="HC0")
    assert_matches(fit, exact)
    np.testing.assert_allclose(fit.predict(rows), exact.predict(rows), atol=0.01, rtol=0.01)


def test_an_offset_gives_rates(ledger):
    rows, formula = sample(), "visits ~ x + offset(log(year - 1990))"
    fit = releases.regression(
        register(ledger, rows), formula, family="poisson", epsilon=1e6, seed=0
    )
    exact = smf.poisson("visits ~ x", rows, exposure=rows["year"] - 1990).fit(
        cov_type="HC0", disp=0
    )
    assert_matches(fit, exact)


@pytest.mark.parametrize("unit", [{"column": "person", "max_rows": 3}, {"column": "person"}])
def test_errors_are_clustered_by_unit(ledger, unit):
    rows = sample()
    rows["y"] += np.random.default_rng(1).normal(size=500).repeat(3) * 2
    data = register(ledger, rows, unit).where("year > 2002")
    rows = rows[rows["year"] > 2002]
    exact = smf.ols("y ~ x + g", rows).fit(cov_type="cluster", cov_kwds={"groups": rows["person"]})
    assert_matches(releases.regression(data, "y ~ x + g", epsilon=1e6, seed=0), exact)


def test_a_weight_repeats_its_row(ledger):
    rows = sample(400).assign(times=np.arange(400) % 7 + 1)
    fit = releases.regression(register(ledger, rows, weight="times"), "y ~ x", epsilon=1e6, seed=0)
    assert_matches(
        fit, smf.ols("y ~ x", rows.loc[rows.index.repeat(rows["times"])]).fit(cov_type="HC0")
    )


def test_streamed_rows_give_the_very_same_fit(ledger, monkeypatch):
    data = register(ledger, sample(), {"column": "person", "max_rows": 3})
    held = releases.regression(data, "y ~ x + g", epsilon=5, seed=0).table
    for name, value in {"MOST_HELD_CELLS": 0, "_BATCH_ROWS": 100, "BLOCK_UNITS": 17}.items():
        monkeypatch.setattr(scanning, name, value)
    assert releases.regression(data, "y ~ x + g", epsilon=5, seed=0).table.equals(held)


@pytest.mark.parametrize(
    ("response", "family", "delta"),
    [("y", "linear", 0), ("won", "logistic", 1e-6), ("visits", "poisson", 1e-6)],
)
def test_intervals_hold_the_populations_coefficients(ledger, response, family, delta):
    data, text = register(ledger, sample(10), delta=delta), f"{response} ~ x + g"
    order = releases.regression(
        data, text, family=family, epsilon=1, delta=delta, dry_run=True
    ).order
    formula, scores = parse(text, data.schema), []
    for seed in range(25):
        rows = sample(2000, seed).assign(g=lambda rows: rows["g"].map("abc".index))
        table = scanning.table_of({name: rows[name].to_numpy() for name in formula.columns})
        meter = Meter(order.allowance, row_linear=True, randomness=Randomness(seed))
        fit = glm.fit(
            meter, given_blocks(table, meter), formula, formula.shape(data.schema, family)
        )
        scores.append((fit.coefficients - [0.2, 0.5, -0.4, 0]) / np.diag(fit.covariance) ** 0.5)
    assert np.mean(np.abs(scores) < 1.96) >= 0.93
    assert np.std(scores) > 0.3, "the intervals are far too wide"


@pytest.mark.parametrize("epsilon", [1, 10**6])
@pytest.mark.parametrize(
    ("change", "formula", "family", "term"),
    [
        (lambda rows: rows, "y ~ x + I(2 * x) + h", "linear", "x"),
        (lambda rows: rows[rows["g"] != "c"], "y ~ g + h", "linear", "g[T.c]"),
        (lambda rows: rows[rows["g"] != "a"], "y ~ g + h", "linear", "g[T.b]"),
        (lambda rows: rows.assign(won=(rows["g"] == "b") * 1), "won ~ g", "logistic", "g[T.b]"),
        (lambda rows: rows.assign(visits=0), "visits ~ h", "poisson", "Intercept"),
        (lambda rows: rows[:2], "y ~ x + year + h", "linear", "x"),
        (lambda rows: rows[:0], "won ~ x", "logistic", "x"),
    ],
)
def test_what_the_data_cannot_tell_is_said(ledger, change, formula, family, term, epsilon):
    data = register(ledger, change(sample(4000)))
    fit = releases.regression(data, formula, family=family, epsilon=epsilon, seed=0)
    assert np.isfinite(fit.table.iloc[:, 1:].to_numpy()).all()
    assert term in fit.record["undetermined"]
    assert "do not determine" in repr(fit)


def test_an_empty_level_leaves_other_terms_sharp(ledger):
    rows = sample(4000).query("g != 'a'")
    fit = releases.regression(register(ledger, rows), "y ~ g + x", epsilon=2, seed=0)
    assert fit.table.set_index("term").loc["x", "std_error"] < 0.1


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ nothing", "linear", "nothing"),
        ("x + g", "linear", "one response"),
        ("y + x ~ g", "linear", "one response"),
        ("y ~ (x", "linear", "cannot be read"),
        ("y ~ .", "linear", "List the formula's terms"),
        ("I(y * 1e-170) ~ x", "linear", "below 1e-50"),
        ("y ~ 0", "linear", "no term"),
        ("y ~ center(x)", "linear", "other rows"),
        ("y ~ I(open('f'))", "linear", "cannot hold"),
        ("y ~ log(g)", "linear", "is a category"),
        ("y ~ C(year):C(visits)", "linear", "at most 300"),
        ("g ~ x", "logistic", "has 3 values"),
        ("visits ~ x", "logistic", "0 or 1"),
        ("y ~ x", "poisson", "0 or more"),
        ("y ~ x", "probit", "no family"),
    ],
)
def test_a_bad_request_costs_nothing(ledger, formula, family, message):
    with pytest.raises(dp.InputError, match=message):
        releases.regression(register(ledger, sample(9)), formula, family=family, epsilon=1)
    assert charges(ledger) == []


def test_the_command_a_plan_and_an_evaluation(ledger, cli, tmp_path):
    sample().to_csv("d.csv", index=False)
    register(ledger, tmp_path / "d.csv")
    typed = ["release", "regression", "d", "--formula", "h ~ x + g", "--family", "logistic"]
    done = cli(*typed, "--epsilon", 5, "--name", "m", "--out", "m.csv", "--plot", "m.png")
    assert done.status == 0, done.err
    assert list(pd.read_csv("m.csv")) == ["term", "estimate", "std_error", "low", "high"]
    assert "Logistic regression of h = yes" in repr(ledger.show("m"))
    assert cli("evaluate", "m").status == 0
    (tmp_path / "p.yaml").write_text(
        "dataset: d\nepsilon: 2\nsteps:\n  - {release: regression, formula: y ~ x, out: p.csv}\n"
    )
    assert (done := cli("run", "p.yaml")).status == 0, done.err
    assert pd.read_csv("p.csv")["term"].tolist() == ["Intercept", "x"]


def test_cross_validation_pays_for_every_fit(ledger):
    rows = sample().assign(h=lambda rows: np.where(rows["x"] + rows["y"] > 0, "yes", "no"))
    model = PrivateRegression(register(ledger, rows), family="logistic", epsilon=20)
    assert cross_val_score(model, rows[["x", "g"]], rows["h"], cv=3, scoring="roc_auc").min() > 0.7
    assert [entry["external"] for entry in charges(ledger)] == [True] * 3
    assert ledger.budget("d")["spent"]["epsilon"] == 60


def test_the_estimator_in_a_pipeline(ledger):
    rows = sample()
    X, y, data = rows[["x"]].to_numpy(), rows["y"].to_numpy(), register(ledger, rows)
    with pytest.raises(dp.InputError, match="Bounds cannot be taken"):
        PrivateRegression(data).fit(X, y)
    model = PrivateRegression(data, epsilon=1000, bounds=(-9, 9), target=(-20, 20))
    pipeline = make_pipeline(FunctionTransformer(np.negative), model).fit(X, y)
    assert model.coef_ == pytest.approx([-0.5], abs=0.1)
    copy = pickle.loads(pickle.dumps(pipeline))
    assert (copy.predict(X) == pipeline.predict(X)).all()
    with pytest.raises(dp.InputError, match="away from its ledger"):
        copy.fit(X, y)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m, X, y: m.fit(X.iloc[[0, 1, 1]], y[:3]), "twice"),
        (lambda m, X, y: BaggingRegressor(m).fit(X, y), "twice"),
        (lambda m, X, y: m.set_params(family="logistic", target=None).fit(X, y + 1), "0 and 1"),
    ],
)
def test_arrays_that_would_leak_or_mislead_cost_nothing(ledger, use, message):
    rows = sample(20)
    model = PrivateRegression(register(ledger, rows), bounds=(-9, 9), target=(0, 1))
    with pytest.raises(dp.InputError, match=message):
        use(model, rows[["x"]], rows["won"])
    assert charges(ledger) == []


def test_a_feature_may_be_called_response(ledger):
    rows = sample()
    model = PrivateRegression(register(ledger, rows), epsilon=1000, bounds=(-9, 9))
    assert model.fit(rows["x"].to_frame("response"), rows["y"]).coef_ == pytest.approx([0.5], 0.2)
