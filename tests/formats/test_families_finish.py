"""Every family's releases from format 1 rerun for free, and those that were interrupted finish."""

import shutil
from contextlib import chdir
from functools import cache
from pathlib import Path

import pytest

import dprelease as dp
from dprelease import plans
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
        assert list(finished.table) == list(ledger.show(asked).table)
        assert [repr(each) for each in ledger.measurements(name)][: len(before)] == before


@pytest.mark.parametrize("name", requests.PLANS)
def test_a_finished_plan_reruns(ledger, name):
    released = plans.run(ledger, f"{name}-plan.yaml", data=requests.open_dataset(ledger, name))
    assert [each.replayed for each in released] == [True] * len(requests.PLANS[name])
