"""What users stored under each format, from `write.py`, opens whole today."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import dprelease as dp
from dprelease import formats, plans
from dprelease.ledger.evidence import Evidence
from tests.formats.write import LONG_PLAN
from tests.samples import charges, people, stepwise


@pytest.fixture(params=["1", "2"])
def stored(request, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name(request.param), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return dp.Ledger("ledger.db")


def reopened(ledger):
    return ledger.register("people", people(), dp.Schema.load("schema.yaml"), dp.Budget(2, 1e-6))


def test_the_ledger_and_its_export_verify(stored):
    assert stored.evidence().head == Evidence.load("evidence.json").head


def test_every_release_is_shown_as_it_was_published(stored):
    done = [charge for charge in charges(stored) if charge["status"] == "done"]
    families = {"query", "histogram", "spatial", "series", "graph", "synthetic", "valuation"}
    assert families <= {charge["family"] for charge in done}
    for charge in done:
        release = stored.show(charge["number"])
        published = charge["outcome"]["output"]["csv_sha256"]
        assert hashlib.sha256(formats.to_csv(release.table)).hexdigest() == published


def test_a_published_file_matches_its_record(stored):
    (found,) = stored.evidence().match("ages.csv")
    record = json.loads(Path("ages.csv.record.json").read_text(encoding="utf-8"))
    assert found.charge["number"] == record["entry"]


def test_the_plan_reruns_and_the_cut_release_finishes_for_free(stored):
    data, published = reopened(stored), Path("ages.csv").read_bytes()
    before = data.remaining()
    plans.run(stored, "plan.yaml", data=data)
    assert len(data.release(stepwise(), epsilon=0.25, name="cut", allocation="team").table) == 3
    assert data.remaining() == before
    assert Path("ages.csv").read_bytes() == published


@pytest.mark.parametrize("stored", ["2"], indirect=True)
def test_a_plan_that_was_priced_as_a_whole_reruns_for_free(stored):
    before = len(charges(stored))
    assert all(release.replayed for release in plans.run(stored, LONG_PLAN))
    assert len(charges(stored)) == before


@pytest.mark.parametrize("stored", ["2"], indirect=True)
def test_a_release_without_a_name_is_resumed_and_a_stream_goes_on(stored):
    data = stored.register("calls", people()[4:], dp.Schema.load("schema.yaml"), dp.Budget(2))
    before, (cut,) = data.remaining(), stored.unfinished("calls")
    assert len(stored.resume(cut["entry"], data=data).table) == 1
    assert len(dp.releases.find_stream(stored, "live").feed(2, people()[4:]).table) == 1
    assert data.remaining() == before
