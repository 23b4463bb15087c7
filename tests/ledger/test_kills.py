"""However a release of any family ends early, it says what was paid and is finished for free."""

import signal
from contextlib import suppress

import pytest

import dprelease as dp
from dprelease.registry import FAMILIES
from dprelease.runtime.resuming import NeedsItsCall
from tests.ledger import kills, workers
from tests.ledger.interrupting import after_draws, before_result
from tests.samples import charges

# The privacy tests give these a DataFrame or an estimator. A stream is fed, and never finished.
NEED_THEIR_CALL = {"valuation", "model"}


@pytest.mark.parametrize("job", [kills.Unnamed(), kills.Plan()], ids=["unnamed", "plan"])
def test_killed_releases(job, location, tmp_path):
    assert kills.kill_releases(job, location, tmp_path, kills=2)


def test_killed_moves(new_location):
    kills.kill_moves(new_location, kills=2)


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"series-stream"}))
def test_every_family_is_finished_from_its_journal(family, tmp_path):
    job, ledger = kills.Family(kills.case_of(family)), dp.Ledger(tmp_path / "ledger.db")
    data = job.open(ledger)
    with after_draws(1), before_result(), pytest.raises(KeyboardInterrupt, match="resume 2"):
        job.work(ledger, data, tmp_path)
    drawn = [repr(each) for each in ledger.measurements(2)]
    with suppress(*[NeedsItsCall] * (family in NEED_THEIR_CALL)):
        ledger.resume(2, data=data)
    job.recover(ledger, data, tmp_path)
    assert [repr(each) for each in ledger.measurements(2)][: len(drawn)] == drawn
    assert "restarted" not in ledger.show(2).record
    assert len(charges(ledger)) == 1


def test_sigterm_says_what_was_paid(tmp_path, cli):
    workers.register_file(location := str(tmp_path / "dprelease.db"), tmp_path)
    process = workers.PROCESSES.Process(target=kills.terminated, args=(location, tmp_path / "log"))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGTERM
    said = (tmp_path / "log").read_text()
    assert said.count("unfinished: entry 2 (epsilon 0.5)") == 1
    assert cli(*said.rpartition("dprelease ")[2].split()).status == 0
    assert [entry["status"] for entry in charges(dp.Ledger(location))] == ["done"]
