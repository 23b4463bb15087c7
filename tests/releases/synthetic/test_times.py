"""Dates keep their weekdays, their seasons and the gaps between them."""

import numpy as np
import pandas as pd
import pytest

from dprelease import releases

COUNT = 20_000
DATE = {"type": "date", "min": "2020-01-01", "max": "2024-12-31"}
TIME = DATE | {"type": "datetime"}
WORKDAYS = pd.bdate_range("2020-01-01", "2024-12-01")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def copy(register):
    def run(columns, epsilon=1, impossible=(), **cells):
        data = register(pd.DataFrame(cells), columns)
        return releases.synthetic(data, epsilon=epsilon, impossible=impossible, seed=0)

    return run


@pytest.mark.parametrize("epsilon", [0.2, 10])
def test_weekends_stay_empty_and_summers_busy(copy, random, epsilon):
    weights = 1 + 2 * WORKDAYS.month.isin([6, 7, 8])
    days = WORKDAYS[random.choice(len(WORKDAYS), COUNT, p=weights / weights.sum())]
    made = copy({"x": DATE}, epsilon, x=days).table["x"].dt
    assert (made.day_of_week > 4).mean() < 0.005
    assert made.month.isin([6, 7, 8]).mean() == pytest.approx(0.51, abs=0.04)


def test_firsts_of_the_month_and_a_season_survive_wide_bins(copy, random):
    months = pd.date_range("1940-01-01", "2019-12-01", freq="MS")
    weights = 1 + 2 * (months.month == 12)
    days = months[random.choice(len(months), COUNT, p=weights / weights.sum())]
    made = copy({"x": DATE | {"min": "1900-01-01"}}, x=days).table["x"].dt
    assert (made.day == 1).mean() > 0.95
    assert (made.month == 12).mean() == pytest.approx(3 / 14, abs=0.02)


def test_times_keep_to_the_quarter_hour(copy, random):
    minutes = random.integers(0, 360, COUNT) * 1440 + random.integers(36, 68, COUNT) * 15
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")
    made = copy({"x": TIME}, x=times).table["x"].dt
    assert (made.minute % 15 == 0).mean() > 0.95
    assert made.hour.between(9, 16).mean() > 0.95


@pytest.mark.parametrize("impossible", [(), ("leave < arrive",)])
def test_stays_keep_their_length(copy, random, impossible):
    arrive = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 730, COUNT), "D")
    leave = arrive + pd.to_timedelta(random.integers(1, 8, COUNT), "D")
    release = copy({"arrive": DATE, "leave": DATE}, 1, impossible, arrive=arrive, leave=leave)
    for table in (release.table, release.sample(seed=0)):
        days = (table["leave"] - table["arrive"]).dt.days
        assert days.min() >= 0
        assert days.between(1, 7).mean() > 0.98
        assert days.mean() == pytest.approx(4, abs=0.1)


def test_a_gap_of_minutes_is_kept_whatever_the_order_and_the_nulls(copy, random):
    seconds = pd.to_timedelta(random.integers(0, 360 * 86_400, COUNT), "s")
    start = pd.Series(pd.Timestamp("2024-01-01") + seconds)
    end = start + pd.to_timedelta(random.integers(300, 1500, COUNT), "s")
    zoned = TIME | {"timezone": "Asia/Tokyo"}
    columns = {"end": zoned | {"nullable": True}, "start": zoned}
    table = copy(columns, end=end.mask(end.index < 2000), start=start).table
    assert list(table) == ["end", "start"]
    assert table["end"].isna().mean() == pytest.approx(0.1, abs=0.02)
    lengths = (table["end"] - table["start"]).dt.total_seconds()
    assert lengths.quantile([0.1, 0.9]).tolist() == pytest.approx([420, 1380], abs=60)


def test_the_weekday_keeps_its_relations(copy, random):
    first = random.integers(0, len(WORKDAYS) - 5, COUNT)
    ordered, sent = WORKDAYS[first], WORKDAYS[first + random.integers(1, 5, COUNT)]
    columns = {"ordered": DATE, "sent": DATE, "friday": {"type": "integer", "min": 0, "max": 1}}
    table = copy(columns, ordered=ordered, sent=sent, friday=1 * (ordered.day_of_week == 4)).table
    assert ((table["ordered"].dt.day_of_week == 4) == table["friday"]).mean() > 0.95
    assert (table["sent"].dt.day_of_week > 4).mean() < 0.04


def test_unrelated_dates_keep_their_own_ranges(copy, random):
    born, seen = (
        pd.Timestamp(start) + pd.to_timedelta(random.integers(0, days, COUNT), "D")
        for start, days in (("1940-01-01", 25_000), ("2024-03-01", 90))
    )
    wide = DATE | {"min": "1900-01-01"}
    table = copy({"born": wide, "seen": wide}, born=born, seen=seen).table
    assert table["seen"].between("2024-02-20", "2024-06-10").mean() > 0.97
