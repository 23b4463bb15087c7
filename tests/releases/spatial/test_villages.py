"""Villages on single cells keep their rows, and intervals hold on them."""

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.releases.spatial.boxes import owners

SIDE = 256


@pytest.fixture
def country(ledger):
    """300 villages of 5 to 60 over 5,000 scattered rows: the data set, its cells, the villages."""
    random = np.random.default_rng(0)
    truth = np.bincount(random.integers(SIDE**2, size=5000), minlength=SIDE**2).reshape(SIDE, SIDE)
    villages = np.divmod(random.choice(SIDE**2, 300, replace=False), SIDE)
    truth[villages] += random.integers(5, 61, 300)
    frame = pd.DataFrame(np.argwhere(truth), columns=["x", "y"]).assign(n=truth[truth > 0])
    columns = {name: {"type": "integer", "min": 0, "max": SIDE - 1} for name in "xy"}
    schema = dp.Schema(unit="row", columns=columns, weight="n")
    data = ledger.register("country", frame, schema, dp.Budget(epsilon=100), public=True)
    return data, truth, villages


def owner_of_cells(table):
    return owners(table.iloc[:, :4].to_numpy(int).reshape(-1, 2, 2), (SIDE, SIDE))


@pytest.mark.parametrize("method", ["auto", "ag"])
@pytest.mark.parametrize("epsilon", [0.1, 1, 10])
def test_intervals_hold_on_villages_and_on_boxes_of_every_size(country, method, epsilon):
    data, truth, villages = country
    release = releases.spatial(data, "x", "y", method=method, epsilon=epsilon, seed=0)
    table, owner = release.table, owner_of_cells(release.table)
    real = np.bincount(owner.ravel(), truth.ravel())
    held = ((table.low <= real) & (real <= table.high)).to_numpy()
    assert held[owner[villages]].mean() >= 0.9
    assert min(part.mean() for part in np.array_split(held[np.argsort(real)], 4)) >= 0.9
    asked = release.answer([{"x": int(x), "y": int(y)} for x, y in zip(*villages, strict=True)])
    assert ((asked.low <= truth[villages]) & (truth[villages] <= asked.high)).mean() >= 0.9


def test_villages_of_ten_deviations_keep_their_rows(country):
    data, truth, villages = country
    table = releases.spatial(data, "x", "y", epsilon=1, seed=0).table
    owner = owner_of_cells(table)
    found, real = (
        (table["count"].to_numpy() / np.bincount(owner.ravel()))[owner][villages],
        truth[villages],
    )
    assert (found / real)[real >= 14].mean() > 0.9


def test_confidence_sets_the_intervals_and_the_record(country):
    options = {"x": "x", "y": "y", "resolution": 8, "epsilon": 1, "seed": 0}
    narrow, wide = (releases.spatial(country[0], confidence=c, **options) for c in (0.5, 0.99))
    assert wide.record["error"]["confidence"] == 0.99
    assert wide.record["error"]["bound"] > 2 * narrow.record["error"]["bound"]
    assert wide.count().high > narrow.count().high
    assert "99% interval" in str(wide.count())
