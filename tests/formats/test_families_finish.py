"""Every family's releases from format 1 rerun for free, and those that were interrupted finish."""

import shutil
from contextlib import chdir
from fractions import Fraction
from functools import cache
from pathlib import Path

import pytest

import dprelease as dp
from dprelease import plans
from dprelease.runtime.old_queries import never_drawn
from tests.formats import requests
from tests.samples import charges

pytestmark = pytest.mark.filterwarnings("ignore::dprelease.PrivacyWarning")


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    shutil.copytree(Path(__file__).with_name("1") / "families", folder, dirs_exist_ok=True)
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(requests, "open_dataset", cache(requests.open_dataset))
        stored = dp.Ledger("ledger.db")
        paid = len(charges(stored))
        yield stored
        assert len(charges(stored)) == paid
        stored.verify()


@pytest.fixture(scope="module")
def unfinished(ledger):
    return {charge["name"] for charge in charges(ledger) if charge["status"] == "unfinished"}


@pytest.mark.parametrize("asked", requests.REQUESTS)
def test_a_finished_release_is_found_by_its_request(ledger, asked):
    again = requests.release(ledger, asked, asked)
    assert again.replayed
    assert again.table.equals(ledger.show(asked).table)


@pytest.mark.parametrize("asked", requests.REQUESTS)
def test_an_interrupted_release_finishes(ledger, unfinished, asked):
    names = sorted(unfinished & {f"{asked}, one drawn", f"{asked}, all drawn"})
    assert names
    for name in names:
        before = [repr(each) for each in ledger.measurements(name)]
        finished = requests.release(ledger, asked, name)
        assert finished.replayed
        stored = list(ledger.show(asked).table)
        assert [c for c in finished.table if not c.startswith("model_")] == stored
        assert [repr(each) for each in ledger.measurements(name)][: len(before)] == before


def test_a_band_from_a_model_still_answers_and_says_what_it_is(ledger):
    stored = ledger.show("histogram ranges")
    assert stored.has_model_band
    first = stored.table.iloc[0]
    answer = stored.count(age=(first["age"], first["age_to"]))
    assert tuple(answer)[:3] == pytest.approx(tuple(first[["count", "low", "high"]]), abs=1e-3)


@pytest.mark.parametrize("asked", [name for name in requests.REQUESTS if name.startswith("query")])
def test_the_bound_on_an_old_query_is_within_what_its_noise_shows(ledger, asked):
    """The finished release's record gives each mechanism's true epsilon or rho."""
    dataset, _, options = requests.REQUESTS[asked]
    columns = dp.Schema.load(f"{dataset}.yaml").columns
    answers = [each["answer"] for each in ledger.measurements(asked)]
    costs = [
        Fraction(noise.get("rho") or noise["epsilon"]) * (noise["name"] != "thresholded-keys")
        for noise in ledger.show(asked).record["noise"]
        for _ in range(noise["times"])
    ]
    assert len(costs) == len(answers)
    for drawn in range(1, len(answers) + 1):
        left = never_drawn(options["sql"], columns, answers[:drawn]).main
        assert left <= sum(costs[drawn:]) / sum(costs)


def test_an_old_query_of_two_sums_has_half_left_after_one(ledger):
    first = ledger.measurements("query means")[0]["answer"]
    sql = requests.REQUESTS["query means"][2]["sql"]
    assert never_drawn(sql, ["age", "x"], [first]).main == Fraction(1, 2)


@pytest.mark.parametrize("name", requests.PLANS)
def test_a_finished_plan_reruns(ledger, name):
    released = plans.run(ledger, f"{name}-plan.yaml", data=requests.open_dataset(ledger, name))
    assert [each.replayed for each in released] == [True] * len(requests.PLANS[name])
