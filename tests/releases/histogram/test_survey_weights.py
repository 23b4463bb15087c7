import numpy as np
import pandas as pd
import pytest

from dprelease import releases
from dprelease.releases.histogram import METHODS

HOURS = {"type": "integer", "min": 0, "max": 15}
WEIGHTS = {
    "whole": {"type": "integer", "min": 0, "max": 200},
    "fractional": {"type": "float", "min": 0, "max": 0.9},
}


@pytest.fixture(params=WEIGHTS)
def survey(request, register):
    random, column = np.random.default_rng(0), WEIGHTS[request.param]
    weights = random.integers(201, size=2000) / 200 * column["max"]
    rows = pd.DataFrame({"arrive": random.binomial(15, 0.4, 2000), "w": weights.round(6)})
    columns = {"arrive": HOURS, "w": column}
    truth = np.bincount(rows["arrive"], rows["w"], 16)
    return register(rows, columns, survey_weight="w"), truth, column["max"]


@pytest.mark.parametrize("method", ["auto", "flat", "hierarchical", "filter", "dawa"])
def test_counts_estimate_the_population(survey, method):
    data, truth, most = survey
    assert method in METHODS
    release = releases.histogram(data, "arrive", method=method, epsilon=50, seed=0)
    assert release.table["count"].to_numpy() == pytest.approx(truth, abs=most / 2)
    assert any("sampling error" in note for note in release.record["notes"])


def test_the_noise_hides_the_heaviest_respondent(survey):
    data, truth, most = survey
    preview = releases.histogram(data, "arrive", method="flat", epsilon=1, dry_run=True)
    release = releases.histogram(data, "arrive", method="flat", epsilon=1, seed=0)
    margin = (release.table["high"] - release.table["count"]).mean()
    assert margin == pytest.approx(most * np.log(20), rel=0.01)
    assert preview.record["expected_error"]["error_per_cell_95%"] == pytest.approx(margin, 1e-4)
    total = release.count()
    assert total.low < truth.sum() < total.high


def test_other_families_say_that_they_count_respondents_and_synthetic_rows_are_possible(register):
    rows = pd.DataFrame({"arrive": [2, 9] * 50, "leave": [2, 11] * 50, "w": 3})
    columns = {"arrive": HOURS, "leave": HOURS, "w": WEIGHTS["whole"]}
    data = register(rows, columns, survey_weight="w", impossible=["leave < arrive"])
    made = releases.synthetic(data, columns=["arrive", "leave"], rows=300, epsilon=0.1, seed=0)
    assert any("respondents, not the population" in note for note in made.record["notes"])
    for table in (made.table, made.sample(seed=1)):
        assert (table["leave"] >= table["arrive"]).all()
    assert len(releases.synthetic(data, columns=["leave"], rows=9, epsilon=0.1).table) == 9
