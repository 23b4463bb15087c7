import json
import stat

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import dprelease as dp
from dprelease import valuation

METHODS = ["loo", "tmc", "gradient", "knn", "tknn"]


@pytest.fixture
def register(ledger, columns):
    def registered(frame, *, epsilon=10, public=True, **fields):
        schema = dp.Schema.from_dict({"unit": "row", "columns": columns} | fields)
        return ledger.register("rows", frame, schema, dp.Budget(epsilon=epsilon), public=public)

    return registered


@pytest.fixture
def value(validation):
    def valued(data, **keywords):
        few = {"permutations": 20} if keywords.get("method") in ("tmc", "gradient") else {}
        given = {"target": "label", "validation": validation} | few | keywords
        return valuation.value(data, **given)

    return valued


@pytest.mark.parametrize("method", METHODS)
def test_by_group_is_paid_for_stored_and_ranks_the_sources(register, ledger, train, value, method):
    data = register(train)
    paid = value(data, by="source", method=method, epsilon=1, seed=0, name="sources")
    assert data.remaining() == 9
    assert_frame_equal(ledger.show("sources").table, paid.table)
    for result in (paid, value(data, by="source", method=method, not_private=True)):
        assert list(result.table["source"]) == ["clean", "mixed", "bad", "absent"]
        clean, mixed, bad, absent = result.table["value"]
        assert clean > mixed > bad
        assert abs(absent) < clean / 4


@pytest.mark.parametrize("method", METHODS)
def test_by_row_follows_the_exact_values_and_finds_flipped_labels(register, train, value, method):
    data = register(train)
    tables = [value(data, method=method, epsilon=1, seed=seed).table for seed in range(4)]
    assert list(tables[0]["row"]) == list(range(300))
    exact = value(data, method=method, not_private=True).table["value"]
    found = np.mean([roc_auc_score(train["flipped"], -table["value"]) for table in tables])
    # Exact leave-one-out values themselves reach only 0.84 here.
    assert found > (roc_auc_score(train["flipped"], -exact) if method == "loo" else 0.9)
    assert np.mean([spearmanr(table["value"], exact).statistic for table in tables]) > 0.85


@pytest.mark.parametrize("method", ["banzhaf", "beta", "classwise"])
def test_the_other_semivalues_work_by_group_and_by_row(register, train, value, method):
    data, asked = register(train, epsilon=2000), {"method": method, "permutations": 8}
    exact = value(data, by="source", not_private=True, **asked).table["value"]
    assert exact[0] > exact[2]
    assert_allclose(
        value(data, by="source", epsilon=1000, **asked).table["value"], exact, atol=1e-3
    )
    rows = value(data, epsilon=5, seed=0, **asked).table["value"]
    assert roc_auc_score(train["flipped"], -rows) > 0.75


@pytest.mark.parametrize("method", ["knn", "tknn"])
def test_closed_forms_follow_the_exact_values_in_rank_and_size(register, train, value, method):
    data = register(train)
    paid = value(data, method=method, epsilon=1, seed=0).table["value"]
    exact = value(data, method=method, not_private=True).table["value"]
    assert spearmanr(paid, exact).statistic > 0.9
    assert paid.std() == pytest.approx(exact.std(), rel=0.25)


def test_the_total_pull_brings_values_nearer_the_exact_ones(register, train, value, monkeypatch):
    data = register(train)
    exact = value(data, method="loo", not_private=True).table["value"]

    def agreement():
        paid = [value(data, method="loo", epsilon=1, seed=seed).table["value"] for seed in range(4)]
        return np.mean([spearmanr(values, exact).statistic for values in paid])

    tilted = agreement()
    monkeypatch.setattr("dprelease.valuation.procedure.can_calibrate", lambda layout: False)
    assert tilted > agreement() + 0.05


@pytest.mark.parametrize(("epsilon", "bought"), [(0.02, False), (10, True), (10**6, False)])
def test_the_pull_is_bought_only_where_it_tells_most(register, train, value, epsilon, bought):
    data = register(train, epsilon=10**6)
    summary = value(data, method="loo", epsilon=epsilon, seed=0).release
    assert ("total_pull" in summary.state) == bought


def test_a_groups_interval_holds_its_value_without_noise(register, train, value):
    data = register(train, epsilon=10**6)
    wanted = value(data, by="source", epsilon=10**5, seed=0).table["value"]
    tables = [value(data, by="source", epsilon=1, seed=seed).table for seed in range(5)]
    assert np.mean([wanted.between(t["model_low"], t["model_high"]) for t in tables]) >= 0.9
    exact = value(data, by="source", not_private=True).table["value"]
    assert all(exact.between(table["low"], table["high"]).all() for table in tables)
    wide, usual = value(data, by="source", epsilon=1, seed=0, confidence=0.999).table, tables[0]
    assert (wide["model_high"] > usual["model_high"]).all()


def test_each_output_names_its_guarantee(register, train, value):
    data = register(train, public=False)
    groups, rows = value(data, by="source", epsilon=1), value(data, epsilon=1)
    assert groups.record["guarantee"] == "differential privacy"
    assert "private" not in groups.record
    assert rows.record["guarantee"].startswith("joint differential privacy")
    assert "curator only" in rows.summary()
    assert "NOT PRIVATE" in value(data, not_private=True).summary()


def test_by_row_only_the_summary_is_stored_and_it_is_replayed(register, ledger, train, value):
    data = register(train, public=False)
    first, again = (value(data, epsilon=1, name="rows") for _ in range(2))
    assert_frame_equal(first.table, again.table)
    assert data.remaining() == 9
    stored = ledger.show("rows")
    assert list(stored.table) == ["cell", "label", "count"]
    assert len(stored.table) <= 20
    assert stored.state.keys() == {
        "cells",
        "counts",
        "variance",
        "sizes",
        "sizes_variance",
        "levels",
    }


def test_a_name_is_tied_to_its_validation_rows_in_any_order(register, train, validation, value):
    data = register(train)
    value(data, epsilon=1, name="rows")
    assert value(data, epsilon=1, name="rows", validation=validation[::-1]).replayed
    with pytest.raises(dp.NameTaken):
        value(data, epsilon=1, name="rows", validation=validation[1:])


@pytest.mark.parametrize("method", METHODS)
def test_an_owners_values_depend_on_the_summary_and_their_own_rows_alone(
    register, ledger, train, validation, value, method
):
    everyone = value(register(train), method=method, epsilon=1, name="rows").table
    own = valuation.owner_values(ledger.show("rows"), train.loc[[40, 7]], validation=validation)
    assert "row" not in own.table
    assert list(own.table["x"]) == list(train["x"][[40, 7]])
    assert_allclose(own.table["value"], everyone["value"][[40, 7]], atol=1e-12)


def test_an_owner_is_looked_up_by_the_units_column(register, columns, train, value):
    columns["who"] = {"type": "text"}
    train["who"] = [f"p{row // 2}" for row in range(len(train))]
    data = register(train, unit={"column": "who", "max_rows": 2})
    everyone = value(data, epsilon=1, name="rows").table
    own = value(data, epsilon=1, name="rows", owner="p3").table
    assert "row" not in own
    assert_allclose(own["value"], everyone["value"][[6, 7]])
    assert value(data, epsilon=1, name="rows", owner="nobody").table.empty
    assert data.remaining() == 9


@pytest.mark.parametrize(
    ("column", "owner"),
    [
        ({"type": "integer", "min": 0, "max": 9}, 9),
        ({"type": "integer", "min": 0, "max": 9}, 25),
        ({"type": "category", "values": ["0", "x"], "other": "rest"}, 25),
    ],
)
def test_an_identifier_that_others_share_is_refused(register, columns, train, value, column, owner):
    columns["who"] = column
    data = register(train.assign(who=range(300)), unit={"column": "who", "max_rows": 1})
    with pytest.raises(dp.InputError, match="other people's rows"):
        value(data, epsilon=1, name="rows", owner=owner)
    assert data.remaining() == 10


def test_exact_values_cost_nothing_and_are_noted(register, ledger, train, value, tmp_path):
    data = register(train)
    exact = value(data.where("x > 0"), not_private=True, purpose="cleaning")
    assert list(exact.table["row"]) == list(np.flatnonzero(train["x"] > 0))
    assert data.remaining() == 10
    note = ledger.audit("rows")[-1]
    assert (note["kind"], note["purpose"]) == ("note", "cleaning")
    exact.save(tmp_path / "values.csv")
    assert stat.S_IMODE((tmp_path / "values.csv").stat().st_mode) == 0o600
    assert "NOT PRIVATE" in json.loads((tmp_path / "values.csv.record.json").read_text())["private"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("rows", "epsilon"), [(0, 1), (9, 0.001), (9, 1_000_000)])
def test_extremes_give_finite_values(register, train, value, method, rows, epsilon):
    data = register(train[:rows], epsilon=1_000_000)
    few = {"permutations": 2, "learning_rate": 0.1} if valuation.METHODS[method].sampled else {}
    for terms in ({"epsilon": epsilon / 2, "seed": 1}, {"not_private": True})[: 1 if rows else 2]:
        for by, length in (("source", 4), (None, rows)):
            values = value(data, by=by, method=method, **few, **terms).table["value"]
            assert len(values) == length
            assert np.isfinite(values).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_numeric_target_with_weights(register, columns, train, validation, value, method):
    columns["label"] = {"type": "float", "min": -9, "max": 9, "nullable": True}
    train["label"] = np.where(train["flipped"], -train["x"], train["x"])
    train.loc[0, "label"], train["copies"], validation["label"] = np.nan, 3, validation["x"]
    data = register(train, weight="copies", unit={"max_rows": 3})
    for terms in ({"epsilon": 3, "seed": 0}, {"not_private": True}):
        values = value(data, method=method, **terms).table["value"]
        assert values[0] == pytest.approx(0, abs=1e-9)
        assert roc_auc_score(train["flipped"], -values) > 0.75


def test_three_classes_with_text_and_derived_features_and_an_empty_group(
    register, columns, train, validation, value
):
    columns["label"] = {"type": "category", "values": [1, 2, 3]}
    columns["note"] = {"type": "text", "nullable": True}
    columns["initial"] = {"type": "category", "values": ["a", "b"], "from": "code", "prefix": 1}
    columns["source"] = {"type": "integer", "min": 7, "max": 8, "nullable": True}
    for frame in (train, validation):
        frame["label"] = 1 + np.digitize(frame["x"], [-0.5, 0.5])
        frame["note"], frame["code"] = frame["colour"], np.where(frame["x"] > 0, "a1", "b2")
    train["label"] = np.where(train["flipped"], train["label"] % 3 + 1, train["label"])
    train["source"] = train["source"].map({"clean": 7, "mixed": 8})
    data = register(train)
    for terms in ({"epsilon": 2, "seed": 0}, {"not_private": True}):
        rows, groups = value(data, **terms), value(data, by="source", **terms).table
        assert rows.record["parameters"]["features"] == ["x", "colour", "day", "note", "initial"]
        assert roc_auc_score(train["flipped"], -rows.table["value"]) > 0.85
        assert list(groups["source"].fillna(0)) == [7, 8, 0]
        assert groups["value"].is_monotonic_decreasing


@pytest.mark.parametrize("method", METHODS)
def test_rows_that_stand_for_billions(register, train, value, method):
    data = register(train[:60].assign(copies=10**9), weight="copies")
    few = {"permutations": 2, "learning_rate": 1e-10} if valuation.METHODS[method].sampled else {}
    for terms in ({"epsilon": 1, "seed": 0}, {"not_private": True}):
        for by in (None, "source"):
            values = value(data, method=method, by=by, **few, **terms).table["value"]
            assert np.isfinite(values).all()
            assert values.any()


def test_a_long_table_is_valued_in_parts(register, train, value, monkeypatch):
    data = register(train)
    whole = value(data, epsilon=1, name="rows").table
    monkeypatch.setattr("dprelease.valuation.study._ROWS_AT_ONCE", 70)
    assert_frame_equal(value(data, epsilon=1, name="rows").table, whole)


def test_an_estimator_can_be_valued_from_the_summary(register, train, value):
    data, model = register(train[:60]), GaussianNB(var_smoothing=0.1)
    terms = {"model": model, "scoring": "neg_brier_score", "epsilon": 5, "seed": 0}
    groups = value(data, by="source", **terms).table["value"]
    assert groups[0] > groups[2]
    rows = value(data, method="loo", **terms).table["value"]
    assert roc_auc_score(train["flipped"][:60], -rows) > 0.8


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"target": "day"}, "category or a number"),
        ({"by": "x"}, "public list"),
        ({"by": "label"}, "cannot also"),
        ({"validation": pd.DataFrame({"label": ["no"]})}, "no feature"),
        ({"validation": pd.DataFrame({"x": [1]})}, "columns too: label"),
        ({"validation": pd.DataFrame({"x": [1], "label": ["maybe"]})}, "validation rows cannot"),
        ({"validation": pd.DataFrame({"x": [], "label": []})}, "from 1 to"),
        ({"validation": pd.DataFrame({"x": [1], "col_our": ["red"], "label": ["no"]})}, "Rename"),
        ({"not_private": True}, "take no epsilon"),
        ({"owner": "p1"}, "one paid summary"),
        ({"owner": "p1", "name": "n"}, "unit column"),
        ({"checkpoint": "run.json"}, "give the release a name"),
        ({"scoring": "best"}, "not a scikit-learn scorer"),
        ({"model": KNeighborsClassifier(999)}, "n_neighbors"),
        ({"neighbors": 3}, "no option 'neighbors'"),
    ],
)
def test_bad_requests_cost_nothing(register, train, value, keywords, message):
    data = register(train)
    with pytest.raises(ValueError, match=message):
        value(data, epsilon=1, **keywords)
    assert data.remaining() == 10


def test_a_dry_run_and_a_refusal_cost_nothing(register, train, value):
    data = register(train, epsilon=1)
    expected = value(data, epsilon=1, dry_run=True).record["expected_error"]
    assert expected["error_per_count_95%"] == 3
    assert "own vote of neighbours" in expected["values"]
    with pytest.raises(dp.BudgetExceeded):
        value(data, epsilon=2)
    assert data.remaining() == 1


@pytest.mark.parametrize(
    ("by", "terms"),
    [(None, {"epsilon": 1}), ("source", {"epsilon": 9, "seed": 0}), (None, {"not_private": True})],
)
def test_the_picture_compares_three_orders_and_shows_convergence(register, train, value, by, terms):
    figure = value(register(train[:40]), by=by, method="gradient", **terms).plot()
    _, convergence, *removals = figure.axes
    assert len(convergence.lines[0].get_xdata()) == 19
    for axes in removals:
        labels = [line.get_label() for line in axes.lines]
        assert labels == ["gradient", "leave-one-out", "random order"]
    assert ("NOT PRIVATE" in figure.get_suptitle()) == ("not_private" in terms)
