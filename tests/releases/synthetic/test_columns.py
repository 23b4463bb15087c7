"""Each kind of column comes back in its own form, with its spikes and its tails."""

import itertools

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.releases.synthetic.smoothing import levels, smoothed

COUNT = 20_000


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def copy(register):
    def run(cells, **column):
        data = register(pd.DataFrame({"x": cells}), {"x": column})
        return releases.synthetic(data, epsilon=1, seed=0).table["x"]

    return run


def test_spikes_and_a_long_tail_survive_loose_bounds(copy, random):
    values = random.lognormal(8, 1.2, COUNT).astype(int)
    values[:12_000], values[12_000:13_000] = 0, 15_024
    made = copy(values, type="integer", min=-(10**9), max=10**12)
    assert (made == 0).mean() == pytest.approx(0.6, abs=0.01)
    assert (made == 15_024).mean() == pytest.approx(0.05, abs=0.01)
    assert made.quantile(0.99) == pytest.approx(np.quantile(values, 0.99), rel=0.2)
    assert made.mean() == pytest.approx(values.mean(), rel=0.15)


def test_a_generous_bound_leaves_the_tail_empty(register, random):
    values = random.lognormal(4, 1.2, COUNT).round(2)
    data = register(pd.DataFrame({"x": values}), {"x": {"type": "float", "min": 0, "max": 1e7}})
    for seed in range(6):
        made = releases.synthetic(data, epsilon=0.3, seed=seed).table["x"]
        assert made.max() < 100_000
        assert made.mean() == pytest.approx(values.mean(), rel=0.2)


def test_a_real_cluster_far_out_in_the_tail_is_kept(copy, random):
    values = np.append(random.integers(0, 100, COUNT), random.integers(600_000, 700_000, 200))
    assert (copy(values, type="integer", min=0, max=10**7) > 10**5).sum() == pytest.approx(200, 0.2)


def test_amounts_keep_their_zeros_and_their_heaps(copy, random):
    plain, kind = random.lognormal(5, 1, COUNT), random.choice(4, COUNT, p=[0.2, 0.3, 0.2, 0.3])
    values = np.choose(kind, [0, plain.round(-1) + 10, plain.round() + 0.99, plain]).round(2)
    cents = np.rint(100 * copy(values, type="float", min=0, max=1e6))
    assert (cents == 0).mean() == pytest.approx(0.2, abs=0.01)
    assert (cents % 1000 == 0).mean() == pytest.approx(0.5, abs=0.02)
    assert (cents % 100 == 99).mean() == pytest.approx(0.2, abs=0.02)


def test_amounts_without_heaps_get_none(copy, random):
    made = copy(random.integers(0, 500_000, COUNT), type="integer", min=0, max=10**6)
    assert (made % 100 == 0).mean() == pytest.approx(0.01, abs=0.004)


def test_a_narrow_cluster_far_from_zero_is_found(copy, random):
    made = copy(random.normal(44.97, 0.03, COUNT).round(5), type="float", min=-90, max=90)
    assert made.quantile([0.16, 0.84]).tolist() == pytest.approx([44.94, 45.0], abs=0.01)


@pytest.mark.parametrize(("declared", "decimals"), [({}, 2), ({"decimals": 1}, 1)])
def test_floats_keep_their_decimals_and_their_missing_values(copy, random, declared, decimals):
    values = np.where(random.random(COUNT) < 0.3, np.nan, random.gamma(2, 20, COUNT).round(2))
    made = copy(values, type="float", min=0, max=5000, nullable=True, **declared)
    assert made.isna().mean() == pytest.approx(0.3, abs=0.02)
    assert made.equals(made.round(decimals))
    assert not made.equals(made.round(decimals - 1))


@pytest.mark.parametrize(
    "column",
    [
        {"type": "integer", "min": 5, "max": 5},
        {"type": "integer", "min": 1 - 2**62, "max": 2**62 - 1},
        {"type": "float", "min": 0, "max": 0},
        {"type": "float", "min": -1e308, "max": 1e308},
        {"type": "float", "min": 1e-320, "max": 1e-310},
        {"type": "float", "min": 0.11, "max": 0.12, "decimals": 0},
    ],
)
def test_extreme_bounds_hold(copy, column):
    made = copy([column["min"], column["max"]] * 500, **column)
    assert made.between(column["min"], column["max"]).all()
    assert len(made) == pytest.approx(1000, abs=100)


@pytest.mark.parametrize("kind", ["date", "datetime"])
@pytest.mark.parametrize("timezone", [None, "America/New_York"])
def test_whole_days_stay_whole_days(copy, random, kind, timezone):
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(random.integers(0, 31, 3000), "D")
    made = copy(days, type=kind, min="2000-01-01", max="2024-12-31", timezone=timezone)
    assert made.equals(made.dt.normalize())
    assert (made.dt.strftime("%Y-%m") == "2024-03").mean() > 0.9


def test_times_keep_their_daily_rhythm(copy, random):
    minutes = random.integers(0, 360, COUNT) * 1440 + random.integers(9 * 60, 17 * 60, COUNT)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")
    made = copy(times, type="datetime", min="2024-01-01", max="2024-12-31", timezone="Europe/Paris")
    assert made.dt.hour.between(9, 16).mean() > 0.95
    assert (made.dt.second == 0).all()
    assert made.dt.minute.nunique() == 60


def test_missing_times_leave_the_hours_of_the_others_alone(copy, random):
    hours = random.integers(0, 360, 4000) * 24 + random.integers(9, 17, 4000)
    times = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"))
    column = {"type": "datetime", "min": "2024-01-01", "max": "2024-12-31", "nullable": True}
    made = copy(times.mask(times.index < 2000), **column)
    assert made.isna().mean() == pytest.approx(0.5, abs=0.03)
    assert made.dropna().dt.hour.between(9, 16).mean() > 0.95


@pytest.mark.parametrize("timezone", [None, "Pacific/Apia"])
def test_times_at_the_ends_of_the_calendar_and_at_clock_changes_work(copy, timezone):
    cells = ["0001-01-03 00:00:01", "9998-12-30 23:59:59", "2011-09-24 04:00:00"] * 300
    made = copy(cells, type="datetime", min="0001-01-03", max="9998-12-30", timezone=timezone)
    assert made.notna().all()
    assert len(made) == pytest.approx(900, abs=100)


def test_a_long_list_of_categories_keeps_the_common_ones(copy):
    labels = [f"code {number}" for number in range(20_000)]
    made = copy(["code 17"] * 3000 + ["code 9000"] * 1000, type="category", values=labels)
    assert (made == "code 17").mean() == pytest.approx(0.75, abs=0.02)


def test_text_keeps_the_values_found_and_empties_the_rest(register):
    towns = ["Leeds"] * 600 + ["York"] * 300 + [f"Hamlet {number}" for number in range(100)]
    frame = pd.DataFrame({"town": towns, "big": [1] * 600 + [0] * 400})
    columns = {"town": {"type": "text"}, "big": {"type": "integer", "min": 0, "max": 1}}
    release = releases.synthetic(register(frame, columns, delta=0.1), epsilon=3, delta=1e-6, seed=0)
    for table in (release.table, release.sample()):
        assert set(table["town"].dropna()) == {"Leeds", "York"}
        assert table["town"].isna().mean() == pytest.approx(0.1, abs=0.04)
        assert table.loc[table["town"] == "Leeds", "big"].mean() > 0.9
    assert any("'town' keeps only" in note for note in release.record["notes"])
    with pytest.raises(dp.InputError, match=r"'town' is text.*delta"):
        releases.synthetic(register(frame, columns), epsilon=1)


def test_smooth_counts_are_smoothed_and_codes_are_left_alone(random):
    def error_ratio(truth):
        noisy = truth + random.normal(0, 30, 100)
        estimate = smoothed(noisy, np.full(100, 900.0), np.ones(100))
        return np.abs(estimate - truth).sum() / np.abs(noisy - truth).sum()

    bell = 1000 * np.exp(-(np.linspace(-2, 2, 100) ** 2))
    assert error_ratio(bell) < 0.65
    assert error_ratio(random.permutation(bell)) == pytest.approx(1, abs=0.05)


def test_levels_nest_and_keep_a_spike_and_the_nulls_apart():
    counts = np.array([10.0] * 20 + [5000] + [10] * 20 + [300])
    found = levels(counts, ordered=True, last_apart=True)
    assert [groups.max() + 1 for groups in found] == [2, 4, 8, 16, 32, 42]
    assert found[1].tolist() == [0] * 20 + [1] + [2] * 20 + [3]
    for coarse, fine in itertools.pairwise(found):
        assert len(set(zip(coarse, fine, strict=True))) == fine.max() + 1


def test_text_is_found_as_easily_for_units_that_may_have_many_rows(register):
    frame = pd.DataFrame({"user": np.arange(900) // 3, "town": ["Leeds", "York", "Hull"] * 300})
    unit = {"column": "user", "max_rows": 50}
    data = register(frame, {"town": {"type": "text"}}, unit=unit, delta=0.1)
    table = releases.synthetic(data, epsilon=1, delta=1e-6, rows=3000, seed=0).table
    assert set(table["town"].dropna()) == {"Leeds", "York", "Hull"}


@pytest.mark.parametrize("method", ["auto", "copula", "independent"])
def test_derived_columns_agree_with_their_source(register, random, method):
    codes = ["A1", "A2", "B1", "B2", "C1"]
    fees = {"A1": 10, "A2": 2500, "B1": 999_999, "B2": 7}  # no row has C1
    frame = pd.DataFrame({"code": random.choice(codes[:4], 2000)})
    columns = {
        "code": {"type": "category", "values": codes},
        "chapter": {"type": "category", "values": ["A", "B"], "from": "code", "prefix": 1},
        "letter": {"type": "text", "from": "code", "prefix": 1},
        "fee": {"type": "integer", "min": 0, "max": 5000, "from": "code", "lookup": fees},
    }
    data = register(frame, columns, delta=0.1)
    release = releases.synthetic(data, method=method, epsilon=1, delta=1e-6, seed=0)
    for table in (release.table, release.sample(50_000, seed=0)):
        assert table["chapter"].isin(["A", "B"]).all()
        assert table["fee"].between(0, 5000).all()
        assert (table["letter"] == table["code"].str[0]).all()
        table = table[table["code"] != "C1"].astype({"code": str})
        assert (table["chapter"] == table["code"].str[0]).all()
        assert (table["fee"] == table["code"].map(fees).clip(upper=5000)).all()
        assert table["code"].value_counts(normalize=True).between(0.2, 0.3).all()


@pytest.mark.parametrize("source", [{"type": "text"}, {"values": ["LS1"], "other": "else"}])
def test_a_value_that_is_not_shown_keeps_its_prefix(register, source):
    frame = pd.DataFrame({"code": ["LS1"] * 1000 + [f"YO{number}" for number in range(1000)]})
    area = {"type": "category", "values": ["LS", "YO"], "from": "code", "prefix": 2}
    data = register(frame, {"code": {"type": "category"} | source, "area": area}, delta=0.1)
    table = releases.synthetic(data, epsilon=3, delta=1e-6, seed=0).table
    shown = table["code"].isin(["LS1"])
    assert (table["area"][shown] == "LS").all()
    assert (table["area"][~shown] == "YO").mean() > 0.95
