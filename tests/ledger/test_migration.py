"""A ledger of format 1 is read as it is, and moves to format 2 with its first write."""

import json
import shutil
from fractions import Fraction
from pathlib import Path

import pytest

import dprelease as dp
from dprelease.ledger import chain, tables

STORED = Path(__file__).parents[1] / "formats" / "1" / "ledger.db"


@pytest.fixture
def old(location, tmp_path):
    moved = dp.Ledger(shutil.copy(STORED, tmp_path / "old.db")).move_to(location)
    with moved._store.exclusively() as connection:
        connection.execute(tables.about.update().values(version=1))
    return dp.Ledger(location)


def contents(ledger):
    with ledger._store.reading() as connection:
        version = connection.scalar(tables.about.select())
        return version, chain.head(connection), sorted(connection.execute(tables.totals.select()))


def test_reading_changes_nothing_and_no_budget_shrinks(old):
    before = contents(old)
    added = sum(Fraction(json.loads(r.sums)["epsilon"]) for r in before[2] if r.dataset == "people")
    assert Fraction(old.budget("people")["remaining"]["exact"]) >= 2 - added
    old.verify()
    assert contents(old) == before
    assert before[0] == 1


def test_a_write_that_fails_leaves_format_1_whole(old, monkeypatch):
    before = contents(old)
    with pytest.raises(dp.BudgetExceeded):
        old.record_release("people", "too much", epsilon=5)

    def crash(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(chain, "append", crash)  # after the new totals are written
    with pytest.raises(KeyboardInterrupt):
        old.record_release("people", "a count", epsilon=0.001)
    assert contents(old) == before


def test_the_first_charge_stores_the_new_totals_and_keeps_the_chain(old):
    head = old.verify()["head"]
    old.record_release("people", "a count", epsilon=0.001)
    version, _, totals = contents(old)
    assert version == 2
    assert all(json.loads(row.sums)["renyi"] for row in totals if row.dataset == "people")
    old.verify(head=head)


def test_a_lost_charge_is_not_forgiven_when_totals_are_worked_out_again(old):
    first = next(e["number"] for e in old.audit("people") if e["kind"] == "charge")
    with old._store.exclusively() as connection:
        connection.execute(tables.entries.delete().filter_by(number=first))
    with pytest.raises(dp.VerificationFailed, match="not those of its entries"):
        old.budget("people")
