"""Ways to get a second budget, or to lose a paid release, by registering and updating."""

import os

import pandas as pd
import pytest

import dprelease as dp
from dprelease import plans
from dprelease.engines.base import UnitCount
from dprelease.errors import MeterError, PrivacyWarning
from dprelease.release import Output, Procedure
from tests.samples import COLUMNS, SCHEMA, charges, people, register, stepwise

PLAN = stepwise(1)
DAY = {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}
MONTHLY = {"column": "id", "max_rows": 2, "per": "month", "time": "day"}
JANUARY, FEBRUARY = "day < '2024-02-01'", "day BETWEEN '2024-02-01' AND '2024-02-29'"


def schema(unit="row", columns=None, **fields):
    return dp.Schema.from_dict({"unit": unit, "columns": COLUMNS | (columns or {})} | fields)


def interrupt(step, value):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "other",
    [
        schema(columns={"age": {"type": "integer", "min": 0, "max": 50}}),
        schema(columns={"sex": {"type": "category", "values": ["M", "F"]}}),
        schema({"column": "age", "max_rows": 3}),
        dp.Schema.from_dict({"unit": "row", "columns": {"age": COLUMNS["age"]}}),
    ],
)
def test_a_shuffled_copy_under_another_schema_gets_no_second_budget(ledger, tmp_path, other):
    register(ledger)
    people()[::-1].assign(extra=1).to_parquet(copy := tmp_path / "copy.parquet")
    with pytest.raises(dp.InputError, match="already registered as 'people'"):
        ledger.register("again", copy, other, dp.Budget(1))
    ledger.register("rehearsal", people(7), other, dp.Budget(1), public=True)
    with pytest.raises(dp.InputError, match="already registered as 'people'"):
        ledger.update("rehearsal", copy)


def test_a_shuffled_copy_cannot_be_rehearsed_on(ledger):
    register(ledger)
    plan = {"dataset": "people", "epsilon": 1, "steps": [{"release": "histogram", "by": "sex"}]}
    with pytest.raises(dp.InputError, match="private data set"):
        plans.rehearse(ledger, plan, rows=people()[::-1])


def test_rows_that_were_declared_public_draw_a_warning(ledger):
    ledger.register("rehearsal", people(), SCHEMA, dp.Budget(1), public=True)
    with pytest.warns(PrivacyWarning, match="'rehearsal'"):
        register(ledger, data=people()[::-1])


@pytest.mark.parametrize("fields", [{}, {"append_only": "day"}])
def test_moving_rows_within_their_period_gives_them_no_second_budget(ledger, fields):
    rows, monthly = (
        people(3).assign(id=1, day="2024-01-05"),
        schema(MONTHLY, {"day": DAY}, **fields),
    )
    data = ledger.register("people", rows, monthly, dp.Budget(1))
    data.where("day < '2024-01-15'").release(PLAN, epsilon=0.7)
    data = ledger.update("people", rows.assign(day="2024-01-25"), corrected=True)
    assert data.where(FEBRUARY).remaining() == 1
    moved = data.where("day BETWEEN '2024-01-15' AND '2024-01-31'")
    assert moved.remaining().epsilon == 0.3
    with pytest.raises(dp.BudgetExceeded):
        moved.release(PLAN, epsilon=0.4)
    moved.release(PLAN, epsilon=0.3)
    ledger.verify()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (schema(), schema(weight="visit")),
        (
            schema({"column": "id", "max_rows": 2}),
            schema({"column": "id", "max_rows": 2}, {"id": {"type": "text", "from": "visit"}}),
        ),
    ],
)
def test_a_schema_cannot_redefine_the_unit_of_the_same_file(ledger, before, after):
    rows = people().assign(id=1, visit=range(40))
    ledger.register("people", rows, before, dp.Budget(1)).release(PLAN, epsilon=0.1)
    with pytest.raises(dp.SchemaError, match="unit cannot change"):
        ledger.update("people", rows, schema=after)


@pytest.mark.parametrize("column", [{"type": "text"}, {"type": "category", "values": ["7", "7.0"]}])
def test_a_unit_is_never_on_both_sides_of_a_filter_on_its_own_column(ledger, column):
    by_id = schema({"column": "id", "max_rows": 2}, {"id": column})
    with pytest.raises(dp.InputError, match="differs from that in another row of the same unit"):
        ledger.register("people", people(2).assign(id=["7", "7.0"]), by_id, dp.Budget(1))


def test_a_file_that_now_reads_differently_stops_before_the_charge(ledger, tmp_path, monkeypatch):
    people().to_csv(path := tmp_path / "a.csv", index=False)
    register(ledger, data=path)
    monkeypatch.setattr("dprelease.engines.hashing._salt", len)  # as a newer version might
    with pytest.raises(dp.DataChanged, match="dprelease update people"):
        ledger.dataset("people").release(PLAN, epsilon=0.1)
    assert charges(ledger) == []


def test_a_retry_from_an_old_handle_does_not_lose_the_release(ledger):
    old = register(ledger)
    new = register(ledger, data=people(41))
    with pytest.raises(KeyboardInterrupt):
        new.release(stepwise(3, interrupt), epsilon=0.5, name="n")
    with pytest.raises(dp.DataChanged, match="Open it again"):
        old.release(stepwise(3), epsilon=0.5, name="n")
    assert len(new.release(stepwise(3), epsilon=0.5, name="n").table) == 3


def test_a_retry_is_held_to_what_its_charge_promised(ledger):
    def plan(run, row_linear):
        same = {"method": "m", "parameters": {}, "columns": ["n"]}
        return Procedure(result=dp.Release, run=run, row_linear=row_linear, **same)

    def count_units(meter, rows):
        (units,) = rows.sums([], [UnitCount()])
        return Output(pd.DataFrame({"n": meter.noise(units, 1).values.ravel()}))

    rows, by_id = people().assign(id=1), schema({"column": "id", "max_rows": 2})
    young = ledger.register("people", rows, by_id, dp.Budget(1)).where("age < 40")
    with pytest.raises(KeyboardInterrupt):
        young.release(plan(interrupt, row_linear=True), epsilon=1, name="n")
    with pytest.raises(MeterError, match="row-linear"):
        young.release(plan(count_units, row_linear=False), epsilon=1, name="n")


def test_the_same_rows_from_memory_leave_the_file_registered(ledger, tmp_path):
    people().to_csv(path := tmp_path / "a.csv", index=False)
    register(ledger, data=path)
    register(ledger)
    assert len(ledger.dataset("people").release(PLAN, epsilon=0.1).table) == 1


def test_a_file_is_found_again_as_it_was_first_read(ledger, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    people().to_parquet(tmp_path / "blob")
    os.symlink(tmp_path / "blob", tmp_path / "people.parquet")
    register(ledger, data="~/people.parquet")
    assert ledger.dataset("people").check().rows == 40


@pytest.mark.parametrize("limit", ["1", "0.5", "1/3"])
def test_what_remains_prints_exactly(ledger, limit):
    assert f"{register(ledger, limit).remaining()!s}" == limit
