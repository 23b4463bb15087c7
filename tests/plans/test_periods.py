"""A period on a schema with no time of its own, such as one of linked tables."""

import pandas as pd
import pytest

import dprelease as dp
from dprelease import plans

DAYS = "day >= '{start}' AND day < '{end}'"
STEPS = [
    {"release": "query", "sql": f"SELECT COUNT(*) AS count FROM visits WHERE {DAYS}"},
    {"release": "histogram", "from": "visits", "by": "day:1", "where": DAYS, "method": "flat"},
]
ALL_DAYS = [{"release": "query", "sql": "SELECT COUNT(*) FROM visits"}]


def plan(steps):
    return {"dataset": "clinic", "epsilon": 1000, "max_rows": 1, "steps": steps}


@pytest.fixture
def clinic(ledger):
    days = ["2024-01-31", "2024-02-01", "2024-02-29", "2024-03-01"]
    columns = {"day": {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}}
    schema = dp.Schema(unit={"column": "who"}, tables={"visits": {"columns": columns}})
    rows = {"visits": pd.DataFrame({"who": range(4), "day": days})}
    return ledger.register("clinic", rows, schema, dp.Budget(9000))


def test_steps_select_the_periods_days_themselves(ledger, clinic):
    for period, expected in (("2024-02", 2), ("2024", 4), ("2024-02-29", 1), ("2024-02", 2)):
        released = plans.run(ledger, plan(STEPS), period=period, data=clinic)
        assert [each.table["count"].sum() for each in released] == [expected] * 2
    assert clinic.remaining() == 6000


@pytest.mark.parametrize(
    ("steps", "period", "cause"),
    [
        (STEPS, None, "need a period"),
        (STEPS, "2024-13", "Write the period"),
        (ALL_DAYS, "2024-02", "select its days"),
    ],
)
def test_a_step_is_never_run_on_the_wrong_days(ledger, clinic, steps, period, cause):
    with pytest.raises(dp.InputError, match=cause):
        plans.run(ledger, plan(steps), period=period, data=clinic)
    assert clinic.remaining() == 9000
