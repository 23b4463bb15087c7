import json
from fractions import Fraction
from pathlib import Path

import pandas as pd
import pytest

import dprelease as dp
from dprelease import plans
from dprelease.plans.made_up import made_up
from dprelease.runtime import results
from tests.samples import charges, people, register

BY_SEX = {"release": "histogram", "by": "sex", "method": "flat"}
COUNT = {"release": "query", "sql": "SELECT COUNT(*) FROM people"}
VISITS = """
unit: {column: patient, max_rows: 2, per: month, time: day}
append_only: day
columns:
  day: {type: date, min: 2024-01-01, max: 2024-12-31}
  ward: {type: category, values: [A, B]}
"""
MONTHLY = """
dataset: visits
epsilon: 1
steps:
  - {release: histogram, by: ward, share: 3, out: "wards-{period}.csv"}
  - release: query
    sql: SELECT ward, COUNT(DISTINCT patient) AS patients FROM visits GROUP BY ward
    name: patients-{period}
"""


def plan(*steps, **fields):
    return {"dataset": "people", "epsilon": 1, "steps": list(steps)} | fields


def test_steps_share_one_epsilon_exactly(ledger):
    data = register(ledger)
    steps = BY_SEX | {"share": 2}, COUNT, BY_SEX | {"epsilon": "0.1"}
    released = plans.run(ledger, plan(*steps), data=data)
    assert [release.record["cost"]["epsilon"] for release in released] == [0.6, 0.3, 0.1]
    assert data.remaining() == 0


def test_a_plan_that_does_not_fit_spends_nothing(ledger):
    data = register(ledger)
    for attempt in (plans.price, lambda *given: plans.run(*given, data=data)):
        with pytest.raises(dp.BudgetExceeded, match="needs epsilon 2;"):
            attempt(ledger, plan(BY_SEX, COUNT, BY_SEX, epsilon=2))
    assert charges(ledger) == []


def test_a_rerun_after_a_crash_finishes_the_rest_and_pays_nothing_twice(ledger, monkeypatch):
    data, keep, kept = register(ledger), results.keep, []

    def crash_on_the_second(*arguments):
        kept.append(arguments[2].table)
        if len(kept) == 2:
            raise KeyboardInterrupt
        keep(*arguments)

    monkeypatch.setattr(results, "keep", crash_on_the_second)
    three = plan(BY_SEX, BY_SEX, COUNT, epsilon="3/1000")
    with pytest.raises(KeyboardInterrupt):
        plans.run(ledger, three, data=data)
    assert [entry["status"] for entry in charges(ledger)] == ["done", "unfinished", "unfinished"]
    released = plans.run(ledger, three, data=data)
    assert [r.table["count"].tolist() for r in released[:2]] == [
        t["count"].tolist() for t in kept[:2]
    ]
    assert data.remaining() == Fraction(997, 1000)


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ({"release": "pie"}, "no release 'pie'"),
        ({"release": "histogram"}, "needs `by`"),
        (BY_SEX | {"by": "height"}, "Step 2 .* no column 'height'"),
        (BY_SEX | {"colour": "red"}, "no option 'colour'"),
        (BY_SEX | {"seed": 1}, "no option 'seed'"),
        (BY_SEX | {"share": 0}, "above 0"),
        (BY_SEX | {"epsilon": 1}, "cover all"),
        (BY_SEX | {"epsilon": -1}, "epsilon must be"),
        (BY_SEX | {"out": "absent/a.csv"}, "no folder"),
        (BY_SEX | {"out": "{period}.csv"}, "needs a period"),
        ({"release": "synthetic", "rows": "many"}, "rows"),
        ({"release": "value", "not_private": True}, "no option 'not_private'"),
    ],
)
def test_one_bad_step_stops_the_whole_plan_before_any_charge(ledger, step, complaint):
    with pytest.raises(dp.InputError, match=complaint):
        plans.run(ledger, plan(COUNT, step), data=register(ledger))
    assert charges(ledger) == []


def test_a_dry_run_prices_and_rehearses_without_the_private_rows(cli, ledger):
    people().to_csv("people.csv", index=False)
    register(ledger, data="people.csv")
    steps = (
        BY_SEX | {"out": "a.csv"},
        {"release": "synthetic", "rows": "7", "method": "independent"},
    )
    Path("plan.yaml").write_text(json.dumps(plan(*steps, epsilon=0.4)))
    assert cli("run", "plan.yaml", "--dry-run", "--rehearse-on", "people.csv").status == 2
    Path("people.csv").unlink()
    finished = cli("run", "plan.yaml", "--dry-run")
    assert "made-up rows, 7 rows" in finished.out
    assert "would leave 'people' epsilon 0.6" in finished.out
    assert (charges(ledger), Path("a.csv").exists()) == ([], False)


def test_a_hospital_publishes_each_month_from_a_growing_file(cli):
    Path("visits.yaml").write_text(VISITS)
    Path("plan.yaml").write_text(MONTHLY)
    visits = []
    for month in ("2024-01", "2024-02", "2024-03"):
        visits += [
            (patient, f"{month}-{day}", "A") for patient in range(500) for day in (10, 11, 12)
        ]
        pd.DataFrame(visits, columns=["patient", "day", "ward"]).to_csv("visits.csv", index=False)
        cli("init", "visits", "visits.csv", "--schema", "visits.yaml", "--epsilon", 1)
        assert [cli("run", "plan.yaml", "--period", month).status for _ in range(2)] == [0, 0]
        assert abs(pd.read_csv(f"wards-{month}.csv")["count"][0] - 1000) < 100
    status = json.loads(cli("budget", "visits", "--json").out)
    assert [period["epsilon"] for period in status["periods"][:4]] == [1, 1, 1, 0]
    assert status["lifetime"]["epsilon"] == 3
    assert "lifetime" in cli("budget", "visits").out
    assert cli("show", "patients-2024-02").status == cli("audit", "--verify").status == 0


def test_made_up_rows_fit_any_schema(ledger):
    columns = {
        "area": {"type": "category", "values": ["AB", "CD"], "from": "postcode", "prefix": 2},
        "cost": {"type": "float", "max": -5, "nullable": True},
        "seen": {"type": "datetime", "timezone": "Europe/Paris", "format": "%d/%m/%Y"},
        "town": {"type": "text"},
    }
    unit = {"column": "id", "max_rows": 3, "constant": ["town"]}
    schema = dp.Schema.from_dict({"unit": unit, "columns": columns, "weight": "n"})
    found = ledger.register("made", *made_up(schema, 30), dp.Budget(1), public=True).check()
    assert (found.rows, found.units, found.rows_cut, any(found.clamped.values())) == (
        30,
        10,
        0,
        False,
    )
