"""`Ledger(":memory:")`."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.errors import PrivacyWarning

SCHEMA = dp.Schema(unit="row", columns={"x": {"type": "integer", "min": 0, "max": 3}})


def test_it_does_a_ledgers_work_and_keeps_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(PrivacyWarning, match="keeps nothing"):
        ledger = dp.Ledger(":memory:")
    ledger.register("t", pd.DataFrame({"x": [1]}), SCHEMA, dp.Budget(1))
    data = ledger.update("t", pd.DataFrame({"x": [1, 2]}))

    def release(name):
        return releases.histogram(data, ["x"], method="flat", epsilon=0.5, name=name).to_csv()

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(release, "aaa"))) == 1
    assert data.remaining() == 0.5
    with pytest.raises(dp.BudgetExceeded):
        releases.histogram(data, ["x"], epsilon=0.6)
    assert ledger.verify()["entries"] == 4
    assert dp.Ledger(":memory:").datasets() == []
    assert not list(tmp_path.iterdir())
    assert ledger.move_to("kept.db").show("a").record["name"] == "a"


def test_a_lasting_ledger_cannot_move_there(ledger):
    with pytest.raises(dp.InputError, match="keeps nothing"):
        ledger.move_to(":memory:")
