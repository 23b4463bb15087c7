"""Every family that reads a table runs on a linked one, under a bound that it pays to find."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases, valuation
from dprelease.errors import InputError
from dprelease.metering.row_bound import WholeUnitRows
from dprelease.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore:Epsilon .* is above")

RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"who": range(60), "ill": RANDOM.integers(0, 2, 60)})
EVENTS = pd.DataFrame(
    {
        "who": np.repeat(range(60), 1 + np.arange(60) % 4),
        "x": RANDOM.integers(0, 8, 150),
        "y": RANDOM.random(150),
        "item": RANDOM.choice(list("abc"), 150),
        "word": "same",
        "cost": RANDOM.random(150),
    }
)
COLUMNS = {
    "x": {"type": "integer", "min": 0, "max": 7},
    "y": {"type": "float", "min": 0, "max": 1},
    "item": {"type": "category", "values": list("abc")},
    "word": {"type": "text"},
    "cost": {"type": "float"},
}
TABLES = {
    "people": {"key": "who", "columns": {"ill": {"type": "category", "values": [0, 1]}}},
    "events": {"columns": COLUMNS},
}
VALIDATION = pd.DataFrame({"ill": [0, 1] * 5, "x": np.arange(10) % 8})


def value(data, **terms):
    found = valuation.value(data, target="ill", validation=VALIDATION, **terms)
    assert len(found.table) == len(EVENTS)
    return found.release


CALLS = {
    "histogram": lambda data, **terms: releases.histogram(data, ["x", "ill"], **terms),
    "keys": lambda data, **terms: releases.histogram(data, ["word"], **terms),
    "tables": lambda data, **terms: releases.tables(
        data, {"tables": {"t": {"by": ["item", "ill"]}}}, **terms
    ),
    "spatial": lambda data, **terms: releases.spatial(data, x="x", y="y", method="ug", **terms),
    "series": lambda data, **terms: releases.series(data, time="x", **terms),
    "patterns": lambda data, **terms: releases.patterns(data, item="item", top=3, **terms),
    "synthetic": lambda data, **terms: releases.synthetic(data, columns=["x", "ill"], **terms),
    "valuation": value,
}


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    ledger = dp.Ledger(tmp_path_factory.mktemp("bounds") / "ledger.db")
    schema = Schema(unit={"column": "who"}, tables=TABLES)
    data = {"people": PEOPLE, "events": EVENTS}
    return ledger.register("d", data, schema, dp.Budget(10**6, 1e-6)).table("events")


@pytest.mark.parametrize("family", CALLS)
def test_a_family_needs_no_code_of_its_own(events, family):
    release = CALLS[family](events, epsilon=5000, name=family)
    assert release.record["table"] == "events"
    assert release.record["cost"]["epsilon"] <= 5000
    assert release.record["max_rows"] == release.schema.max_rows >= 4
    assert CALLS[family](events, epsilon=5000, name=family).replayed
    assert family == "valuation" or dp.evaluate(events, family).measures


def test_the_search_and_the_family_share_a_charge_in_rho(events):
    release = releases.histogram(events, ["x"], method="flat", rho=1000)
    selection, *noise = release.record["noise"]
    spent = [
        float(Fraction(selection["epsilon"])) ** 2 / 8,
        *(float(each["rho"]) for each in noise),
    ]
    assert spent == pytest.approx([250, 50, 700])


@pytest.mark.parametrize(
    "ask",
    [
        lambda data: releases.histogram(data, ["cost:4"], epsilon=1),
        lambda data: releases.series(data, time="x", sum="cost", epsilon=1),
        lambda data: releases.spatial(data, x="x", y="cost", epsilon=1),
        lambda data: releases.synthetic(data, columns=["x", "cost"], epsilon=1),
    ],
)
def test_a_number_with_no_bounds_is_refused_for_free(events, ask):
    before = events.remaining()
    with pytest.raises(InputError, match="`min` and `max`"):
        ask(events)
    assert events.remaining() == before


def test_an_interrupted_release_finishes_under_the_bound_that_it_drew(events, monkeypatch):
    bounds, bounded = [], WholeUnitRows.bounded

    def interrupted(rows, bound):
        bounds.append(bound)
        if len(bounds) < 6:
            raise KeyboardInterrupt
        return bounded(rows, bound)

    monkeypatch.setattr(WholeUnitRows, "bounded", interrupted)
    before = events.remaining()
    for _ in range(5):
        with pytest.raises(KeyboardInterrupt):
            releases.histogram(events, ["x"], epsilon=2, name="stopped")
    release = releases.histogram(events, ["x"], epsilon=2, name="stopped")
    assert set(bounds) == {release.record["max_rows"]}
    assert before - events.remaining() <= 2
