import dataclasses

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.releases.synthetic.evaluation import k_marginal

NUMBER = {"type": "integer", "min": 0, "max": 999}


def score(real, made):
    weights, census = np.ones(len(real)), "PUMA" in real
    cells = {
        n: k_marginal.cells(real[n], made[n], weights, ordered=True, census=census) for n in real
    }
    return k_marginal.score(cells, weights)


def test_the_k_marginal_score_bins_by_rank_and_adds_a_census_area():
    real = pd.DataFrame({"a": np.arange(1, 81), "b": np.arange(80) % 2})
    assert score(real, real.assign(a=real["a"].replace({80: 999, 5: 4}))) == pytest.approx(1000)
    assert score(real, real.assign(b=0)) == pytest.approx(500)
    real = pd.DataFrame({"PUMA": [0, 1], "a": [0, 1], "b": [0, 1], "INDP": [0, 1]})
    assert score(real, real.assign(INDP=5)) == pytest.approx(1000)
    assert score(real, real.assign(PUMA=[1, 0])) == pytest.approx(0)


def test_broken_rules_and_a_halved_slope_are_reported(ledger):
    random = np.random.default_rng(0)
    x = random.integers(200, size=1000)
    real = pd.DataFrame({"x": x, "kind": x // 100, "y": 2 * x + random.integers(50, size=1000)})
    schema = dp.Schema(unit="row", columns=dict.fromkeys(real, NUMBER), impossible=["y < x"])
    data = ledger.register("d", real, schema, dp.Budget(epsilon=1), public=True)
    release = releases.synthetic(data, rows=5, method="independent", epsilon=1, seed=0)
    made = real.assign(y=real["y"] - x - 5, kind=1 - real["kind"])
    found = dp.evaluate(data, dataclasses.replace(release, table=made), target="y")
    assert found.measures["impossible_rows"] == (made["y"] < x).mean() > 0
    assert found.tables["rules"]["real %"].tolist() == [0]
    assert found.measures["unseen_rows"] > 0.9
    slope = found.tables["regression"].set_index("term").loc["x"]
    assert slope["released"] == pytest.approx(np.polyfit(x, made["y"], 1)[0])
    assert found.measures["coefficient_shift"] == pytest.approx(0.5, abs=0.01)
    assert found.measures["coefficient_coverage"] == 0
