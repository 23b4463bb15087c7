"""What every method must do, and the faults that users have met in other libraries."""

import itertools

import numpy as np
import pandas as pd
import pytest

from dprelease import releases
from dprelease.releases.synthetic import METHODS, fitting

BINARY = {"type": "category", "values": ["no", "yes"]}
SMALL = {"type": "integer", "min": 0, "max": 3}
every_method = pytest.mark.parametrize("method", METHODS)


def distance(real, made, columns):
    shares = [frame.value_counts(list(columns), normalize=True) for frame in (real, made)]
    return shares[0].sub(shares[1], fill_value=0).abs().sum() / 2


@every_method
def test_four_rows_of_three_binary_columns_give_only_declared_values(register, method):
    frame = pd.DataFrame({"a": ["no", "yes"] * 2, "b": ["no", "no", "yes", "yes"], "c": ["no"] * 4})
    data = register(frame, dict.fromkeys("abc", BINARY))
    table = releases.synthetic(data, method=method, rows=50, epsilon=1, seed=0).table
    assert table.shape == (50, 3)
    assert table.isin(["no", "yes"]).all(axis=None)


@every_method
@pytest.mark.parametrize("names", ["a", "ab"])
def test_integer_categories_and_a_single_column_work(register, method, names):
    frame = pd.DataFrame(dict.fromkeys(names, (7,) * 300 + (30,) * 100))
    data = register(frame, {name: {"type": "category", "values": [30, 7, 5]} for name in names})
    table = releases.synthetic(data, method=method, epsilon=20, seed=0).table
    assert (table.dtypes == "int64").all()
    assert len(table) == pytest.approx(400, abs=5)
    assert (table["a"] == 7).mean() == pytest.approx(0.75, abs=0.12)


@every_method
def test_relations_are_kept_by_all_but_independent_and_the_model_is_stored(staff, ledger, method):
    frame, data = staff
    release = releases.synthetic(data, method=method, epsilon=30, delta=1e-6, seed=1)
    least, most = (-0.1, 0.1) if method == "independent" else (0.35, 0.95)
    for table in (release.table, ledger.show(release.record["entry"]).sample(seed=2)):
        assert table.dtypes.equals(release.table.dtypes)
        assert least < table["age"].corr(table["pay"], method="spearman") < most
        assert table["pay"].mean() == pytest.approx(frame["pay"].mean(), rel=0.15)


@every_method
@pytest.mark.parametrize(("epsilon", "count"), [(0.001, 0), (0.001, 9), (300_000, 0), (300_000, 9)])
def test_empty_tables_and_extreme_budgets_give_rows_in_bounds(register, method, epsilon, count):
    frame = pd.DataFrame({"x": [2.5] * count, "n": [3] * count, "b": ["no"] * count})
    x = {"type": "float", "min": -1, "max": 1e9, "nullable": True}
    data = register(frame, {"x": x, "n": SMALL, "b": BINARY})
    table = releases.synthetic(data, method=method, rows=20, epsilon=epsilon, seed=0).table
    assert table["x"].dropna().between(-1, 1e9).all()
    assert table["n"].between(0, 3).all()
    if count and epsilon > 1:
        assert table.drop_duplicates().to_numpy().tolist() == [[2.5, 3, "no"]]


@every_method
def test_weights_count_as_rows_and_where_selects(register, method):
    frame = pd.DataFrame({"a": [0, 3, 1], "b": [0, 3, 1], "w": [3 * 10**9, 10**9, 10**9]})
    data = register(frame, {"a": SMALL, "b": SMALL}, weight="w").where("a <> 1")
    release = releases.synthetic(data, method=method, rows=1000, epsilon=1, seed=0)
    assert release.record["noisy_row_count"] == pytest.approx(4e9, abs=1000)
    assert (release.table["a"] == 3).mean() == pytest.approx(0.25, abs=0.07)
    assert not (release.table["a"] == 1).any()


@pytest.mark.parametrize("method", ["auto", "mst", "aim", "privbayes"])
def test_columns_that_are_independent_given_a_third_stay_so(register, method):
    random = np.random.default_rng(0)
    middle = random.integers(0, 2, 20_000)
    frame = pd.DataFrame({name: middle ^ (random.random(20_000) < 0.2) for name in "ac"})
    data = register(frame.assign(b=middle), dict.fromkeys("abc", SMALL))
    table = releases.synthetic(data, method=method, epsilon=5, seed=0).table
    assert table["a"].corr(table["c"]) == pytest.approx(0.36, abs=0.04)
    for value in (0, 1):
        given = table[table["b"] == value]
        assert abs(given["a"].corr(given["c"])) < 0.05


def test_error_falls_as_epsilon_rises_and_two_runs_differ(staff):
    frame, data = staff
    names = ["age", "grade", "site"]
    tables = [releases.synthetic(data, names, epsilon=e, seed=0).table for e in (0.03, 0.3, 30)]
    errors = [distance(frame, table, names) for table in tables]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.04
    one, other = (releases.synthetic(data, names, rows=99, epsilon=1).table for _ in range(2))
    assert not one.equals(other)


def test_auto_finds_a_relation_that_no_pair_shows(register):
    a, b, d = np.random.default_rng(0).integers(0, 2, (3, 5000))
    data = register(
        pd.DataFrame({"a": a, "b": b, "c": a ^ b, "d": d}), dict.fromkeys("abcd", SMALL)
    )
    table = releases.synthetic(data, epsilon=1, seed=0).table
    assert (table["a"] ^ table["b"] == table["c"]).mean() > 0.9


def test_auto_outgrows_its_junction_tree_and_is_still_stored(staff, ledger, monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_EXACT_CELLS", 0)
    frame, data = staff
    rule = "age < 30 AND site = 'south'"
    release = releases.synthetic(data, impossible=[rule], epsilon=2, delta=1e-6, seed=0)
    assert "pool" in release.state["model"]
    for table in (release.table, ledger.show(release.record["entry"]).sample(seed=0)):
        assert distance(frame, table, ["age", "grade"]) < 0.15
        assert not ((table["age"] < 30) & (table["site"] == "south")).any()


def test_a_junction_tree_stays_within_its_cap(register, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_MODEL_CELLS", 600)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 3, (3000, 1)) + random.integers(0, 6, (3000, 5)))
    names = list("abcde")
    data = register(frame.set_axis(names, axis=1), {n: {**SMALL, "max": 7} for n in names})
    marginals = list(itertools.combinations(names, 3))
    release = releases.synthetic(data, method="aim", marginals=marginals, epsilon=100, seed=0)
    cells = sum(len(weights) for *_, weights in release.state["model"]["conditionals"])
    assert 200 < cells <= 600 + 5 * 8
