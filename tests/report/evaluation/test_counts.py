"""Histograms, maps and series."""

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.evaluation import ranges
from dprelease.report.evaluation import evaluate

EXACT = {"epsilon": 10_000, "seed": 0}


@pytest.mark.parametrize("shape", [(9,), (5, 7), (3, 4, 5)])
def test_box_sums_agree_with_slices(shape):
    random = np.random.default_rng(0)
    cells = random.integers(-2, 3, shape).astype(float)
    sums = ranges.dense(cells), ranges.sparse(np.nonzero(cells), cells[cells != 0])
    for _ in range(50):
        start, last = np.sort(random.integers(shape, size=(2, len(shape))), axis=0)
        expected = cells[tuple(map(slice, start, last + 1))].sum()
        assert [total(start, last + 1) for total in sums] == [expected] * 2


def test_a_constant_bias_grows_with_the_range():
    real = np.full((16, 16), 10.0)
    sums = ranges.dense(real), ranges.dense(real + 1)
    table = ranges.errors_by_size(*sums, real.shape, np.random.default_rng(0))
    assert table["cells"].iloc[[0, -1]].tolist() == [1, 256]
    assert table["mean error"].tolist() == table["cells"].tolist()
    assert table["median error %"].tolist() == pytest.approx([10] * len(table))


def test_a_histogram_is_compared_with_its_own_weighted_rows(register, visits):
    data = register(weight="copies")
    women = data.where("sex = 'F'")
    release = releases.histogram(women, "age", method="flat", epsilon=0.5, seed=0, name="ages")
    rows = visits[visits["sex"] == "F"]
    error = release.table["count"] - np.bincount(rows["age"], rows["copies"], 100)
    found = evaluate(data.where("age > 90"), "ages")
    assert found.measures["real_total"] == rows["copies"].sum()
    assert found.measures["mean_error"] == pytest.approx(error.abs().mean())
    assert 0.85 < found.measures["coverage"] < 1
    assert found.tables["ranges"]["mean error"].iloc[-1] == pytest.approx(abs(error.sum()))


def test_what_the_schema_cut_off_is_told_apart_from_the_error(register, visits):
    columns = {"age": {"type": "integer", "min": 0, "max": 59}}
    data = register(columns=columns, unit={"column": "patient", "max_rows": 1})
    found = evaluate(data, releases.histogram(data, "age", method="flat", **EXACT))
    assert found.measures["largest_error"] == 0
    cut = 1200 - visits["patient"].nunique()
    assert found.tables["cut_off"]["rows"].tolist() == [cut, (visits["age"] > 59).sum()]


def test_rows_under_keys_too_rare_to_publish_are_noted(register):
    data = register()
    found = evaluate(data, releases.histogram(data, ["town", "day:week"], epsilon=2, seed=0))
    assert found.measures["real_total"] == 1198
    assert found.comparison.notes[0].startswith("2 further real rows")


def test_a_domain_too_large_to_list(register):
    rows = pd.DataFrame({"a": [5] * 50 + [10**6], "b": [10**5] * 50 + [3]})
    data = register(rows, {name: {"type": "integer", "min": 0, "max": 10**7} for name in "ab"})
    found = evaluate(data, releases.histogram(data, ["a", "b"], method="filter", epsilon=9, seed=0))
    assert (found.measures["real_total"], found.measures["released_total"]) == (51, 50)
    assert found.tables["ranges"]["mean error"].iloc[-1] == 1


def test_suppressed_counts_read_as_zero(register):
    data = register()
    release = releases.histogram(data, "sex", method="flat", **EXACT)
    assert evaluate(data, release.tidy(suppress_below=5000)).measures["relative_error"] == 1


def test_a_map_is_compared_box_by_box(register, visits):
    data = register()
    release = releases.spatial(data, "age", "cost", method="ug", resolution=25, epsilon=1, seed=0)
    table, x, y = release.table, visits["age"], visits["cost"]
    real = [
        (x.between(box.x_min, box.x_max, "left") & y.between(box.y_min, box.y_max, "left")).sum()
        for box in table.itertuples()
    ]
    found = evaluate(data, release)
    assert found.measures["mean_error"] == pytest.approx((table["count"] - real).abs().mean())
    assert found.comparison.notes[0].startswith(f"{y.isna().sum()} further")
    whole = found.tables["ranges"].iloc[-1]
    assert whole["mean error"] == pytest.approx(abs(table["count"].sum() - sum(real)))


def test_a_series_of_sums_by_group(register, visits):
    data = register()
    release = releases.series(data, "day", by="sex", sum="cost", epsilon=1, seed=0)
    real = visits.groupby(["day", "sex"])["cost"].sum().to_numpy()
    error = np.abs(release.table["sum"] - real).mean()
    assert evaluate(data, release).measures["mean_error"] == pytest.approx(error, rel=1e-4)


def test_a_cap_per_step_is_error_but_does_not_count_against_the_intervals(register, visits):
    data = register(unit={"column": "patient", "max_rows": 50})
    release = releases.series(data, "day", per_step=1, method="laplace", **EXACT)
    measures = evaluate(data, release).measures
    lost = visits.duplicated(["patient", "day"]).mean()
    assert [measures["cut_by_limits"], measures["relative_error"]] == pytest.approx([lost] * 2)
    assert measures["coverage"] == 1


def test_a_stream_is_compared_on_the_steps_whose_rows_are_at_hand(register, ledger, visits):
    days = [rows for _, rows in visits.groupby("day")]
    data = register(days[0])
    stream = releases.open_stream(data, "day", method="laplace", name="live", **EXACT)
    with pytest.raises(dp.InputError, match="not been fed"):
        evaluate(data, "live")
    for rows in days[:3]:
        last = stream.feed(rows["day"].iloc[0], rows)
    current = register(days[2])
    for given in ("live", last):
        found = evaluate(current, given)
        assert (found.measures["real_mean"], found.measures["largest_error"]) == (len(days[2]), 0)
    assert "1 of 3 steps" in evaluate(current, "live").comparison.notes[0]
    with pytest.raises(dp.InputError, match="holds no row"):
        evaluate(register(days[3]), "live")
    assert ledger.audit()[-1]["activity"].endswith("was compared with the real rows")
