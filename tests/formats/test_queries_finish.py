"""A query that was interrupted in format 1 gives the figures that it would have given then."""

import io
import json
import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

import dprelease as dp
from dprelease.releases.queries.format_one import questions
from tests.formats.write_queries import ask, open_dataset
from tests.samples import charges

pytestmark = pytest.mark.filterwarnings("ignore::dprelease.PrivacyWarning")

STORED = Path(__file__).with_name("1") / "queries"
FINISHED = json.loads((STORED / "finished.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries")
    shutil.copytree(STORED, folder, dirs_exist_ok=True)
    with chdir(folder):
        ledger = dp.Ledger("ledger.db")
        yield ledger, open_dataset(ledger)
        assert len(charges(ledger)) == len(FINISHED)
        ledger.verify()


def in_order(csv):
    table = pd.read_csv(io.StringIO(csv))
    figures = [name for name in table if f"{name}_low" in table]
    keys = list(table.columns[: list(table).index(figures[0])])
    return table.sort_values(keys, ignore_index=True), keys, figures


@pytest.mark.parametrize("name", [name for name in FINISHED if "impossible" not in name])
def test_it_keeps_what_was_drawn_and_measures_the_rest(stored, name):
    ledger, data = stored
    drawn = len(ledger.measurements(name))
    now, keys, figures = in_order(ask(data, name).table.to_csv(index=False))
    then = in_order(FINISHED[name])[0]
    assert list(now) == list(then)
    assert now[keys].equals(then[keys])
    is_whole = name.endswith("all drawn")
    assert (len(ledger.measurements(name)) == drawn) == is_whole
    for figure in figures:
        width = float((then[f"{figure}_high"] - then[f"{figure}_low"]).max())
        tolerance = {"rel": 1e-6} if is_whole else {"rel": 0.1, "abs": 10 * width}
        assert list(now[figure]) == pytest.approx(list(then[figure]), **tolerance)


def test_a_group_that_format_one_lacked_takes_no_other_groups_median(stored):
    now = ask(stored[1], "impossible, all drawn").table.set_index(["a", "b"])
    assert now.loc[(True, False), ["m_low", "m_high"]].tolist() == [0, 100]
    then = in_order(FINISHED["impossible, all drawn"])[0].set_index(["a", "b"])
    assert now.loc[then.index].to_numpy().tolist() == then.to_numpy().tolist()


def test_an_answer_to_another_question_is_not_used(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    weights = questions._weights
    monkeypatch.setattr(questions, "_weights", lambda *given: weights(*given)[::-1])
    ledger = dp.Ledger("ledger.db")
    with pytest.raises(dp.ReleaseLost):
        ask(open_dataset(ledger), "joins, all drawn")
    assert len(ledger.measurements("joins, all drawn")) == 1
