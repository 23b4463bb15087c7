import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from scipy.stats.contingency import association as cramers_v

import dprelease as dp
from dprelease import releases
from dprelease.releases.synthetic.evaluation import classifier, marginals, relations
from dprelease.report.evaluation import evaluate


def with_rows(data, table, **options):
    """A stored release whose table is replaced by rows of known quality."""
    release = releases.synthetic(
        data, list(table), rows=5, method="independent", epsilon=1, seed=0, **options
    )
    return dataclasses.replace(release, table=table.reset_index(drop=True))


def coded(real, made, ordered=True):
    return marginals.code(pd.Series(real), pd.Series(made), np.ones(len(real)), ordered=ordered)


def test_the_real_rows_themselves_have_no_error(register):
    data = register(weight="copies")
    rows = data.private_rows()
    found = evaluate(data, with_rows(data, rows.loc[rows.index.repeat(rows.pop("copies"))]))
    errors = [f"distance_{n}" for n in (1, 2, 3)] + ["correlation_error", "small_subgroup_error"]
    assert [found.measures[key] for key in errors] == pytest.approx([0] * 5, abs=1e-9)
    assert found.measures["real_rows"] == found.measures["released_rows"]
    assert found.measures["accuracy_released"] == 1
    assert found.measures["resample_distance"] > 0.01


def test_shuffled_columns_keep_their_marginals_and_lose_their_relations(register):
    data = register()
    rows = data.private_rows(["age", "sex", "old"]).reset_index(drop=True)
    shuffled = rows.assign(old=np.random.default_rng(0).permutation(rows["old"]))
    found = evaluate(data, with_rows(data, shuffled), target="OLD")
    assert found.measures["distance_1"] == pytest.approx(0, abs=1e-9)
    assert found.measures["accuracy_real"] == 1
    assert found.measures["accuracy_released"] < 0.7
    assert found.tables["correlations"].iloc[0].tolist()[:2] == ["age", "old"]
    assert set(found.tables["worst_served"]["column"][:2]) == {"old"}


def test_a_category_that_vanished_is_served_worst(register, visits):
    data = register()
    rows = data.private_rows(["town", "sex"])
    found = evaluate(data, with_rows(data, rows[rows["town"] != "Elm"]))
    worst = found.tables["worst_served"].iloc[0]
    assert (worst["value"], worst["released rows"], worst["distance"]) == ("Elm", 0, 1)
    assert found.tables["subgroups"]["missing %"].iloc[-1] == pytest.approx(100 * 3 / 11)


AMOUNT = {"type": "float", "min": 0, "max": 10**6}


def claims(seed, size=5000):
    random = np.random.default_rng(seed)
    paid = random.lognormal(6.5, 1, size) * (random.random(size) < 0.04)
    return pd.DataFrame({"paid": paid, "age": random.integers(100, size=size)})


def test_a_wrong_mean_outranks_a_column_that_differs_by_chance(register):
    real, made = claims(0), claims(1)
    made["paid"] *= 1.8
    data = register(real, {"paid": AMOUNT, "age": {"type": "integer", "min": 0, "max": 99}})
    found = evaluate(data, with_rows(data, made))
    ranked = found.tables["columns"].set_index("column")["beyond resampling"]
    assert list(ranked.index) == ["paid", "age"]
    assert ranked["paid"] > 0.15
    assert ranked["age"] < 0.04
    line = found.tables["numbers"].set_index("column").loc["paid"]
    assert [line["real mean"], line["released mean"], line["released max"]] == pytest.approx(
        [real["paid"].mean(), made["paid"].mean(), made["paid"].max()]
    )
    assert any(text.startswith("Means and totals of paid") for text in found.not_fit_for)
    assert "One column at a time: age." in found.fit_for


def test_columns_that_are_mostly_zero_are_measured_alike(register):
    """One has too many values to list, and its quantiles are nearly all 0."""
    random = np.random.default_rng(0)
    real = pd.DataFrame(
        {
            name: 100.0 * random.integers(1, values, 40_000) * (random.random(40_000) < share)
            for name, values, share in [("loss", 90, 0.04), ("gain", 120, 0.08)]
        }
    )
    data = register(real, {"loss": AMOUNT, "gain": AMOUNT})
    table = evaluate(data, with_rows(data, real + (real > 0))).tables["columns"]
    assert table["column"].tolist() == ["gain", "loss"]
    assert table["distance"].tolist() == pytest.approx([0.08, 0.04], abs=0.015)


def test_the_reading_tells_a_good_table_from_a_useless_one(register):
    data = register()
    rows = data.private_rows(["age", "cost", "day", "sex", "old"]).reset_index(drop=True)
    good = evaluate(data, with_rows(data, rows))
    assert good.fit_for
    assert not good.not_fit_for
    assert good.tables["times"]["real max"].tolist() == ["2024-01-30"]
    useless = evaluate(data, with_rows(data, rows.assign(age=99 - rows["age"], sex="F")))
    faults = " ".join(useless.not_fit_for)
    for fault in ("distribution of sex", "Correlations", "Training", "as no real row"):
        assert fault in faults
    page = useless.to_html()
    assert page.index("Not fit for") < page.index("Real rows")
    assert useless.to_json()["not_fit_for"] == useless.not_fit_for


def test_distances_are_total_variation(visits):
    real, made = visits[["age", "sex", "town"]][:700], visits[["age", "sex", "town"]][700:]
    made = made[made["age"].isin(real["age"])]
    gaps = real.value_counts(normalize=True).sub(made.value_counts(normalize=True), fill_value=0)
    assert marginals.mean_distances(real, made)[3] == pytest.approx(gaps.abs().sum() / 2)


def test_cells_are_real_values_and_the_gaps_between_them():
    column = coded([1.0, 3.0, np.nan], [0.0, 1.0, 2.0, 2.5, 9.0])
    assert column.labels == ["below 1", "1", "below 3", "3", "above 3", "(empty)"]
    assert (column.real.tolist(), column.made.tolist()) == ([1, 3, 5], [0, 1, 2, 2, 4])
    assert np.bincount(coded(np.arange(1000), [0]).real).tolist() == [50] * 20
    assert coded([str(n) for n in range(500)], ["x"], ordered=False).size == 101


def test_associations_agree_with_scipy():
    random = np.random.default_rng(0)
    x = random.integers(6, size=20_000)
    y = random.integers(4, size=20_000) - x // 2
    for ordered, expected in [(True, spearmanr(x, y)[0]), (False, cramers_v(pd.crosstab(x, y)))]:
        pair = coded(x, x, ordered), coded(y, y, ordered)
        counts = marginals.joint_counts(pair, None)[0].reshape(6, 6)
        assert relations.association(counts, *pair) == pytest.approx(expected, abs=2e-3)


def test_a_unit_is_never_on_both_sides_of_the_split():
    units = np.repeat(np.arange(200), 5)
    split = classifier.Split.of(np.full(1000, 10**9), units, 10, np.random.default_rng(0))
    assert not set(units[split.train]) & set(units[split.test])
    assert len(split.train) == len(split.test) == classifier.MOST_ROWS


def test_wide_tables_are_scored_on_a_fixed_choice_of_marginals():
    chosen = marginals.column_sets(300, 3)
    assert len(set(chosen)) == marginals.MOST_MARGINALS
    assert chosen == marginals.column_sets(300, 3)


@pytest.mark.parametrize("target", ["cost", "day", "town"])
def test_any_column_can_be_the_target(register, target):
    data = register()
    rows = data.private_rows([target, "age"])
    measures = evaluate(data, with_rows(data, rows), target=target).measures
    assert measures["accuracy_real"] > (0.7 if target == "cost" else 0.2)


def test_a_target_outside_the_release_is_refused(register):
    data = register()
    with pytest.raises(dp.InputError, match="one of the release's columns"):
        evaluate(data, with_rows(data, data.private_rows(["age", "sex"])), target="old")
