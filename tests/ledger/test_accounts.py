"""Budgets in the curator's own terms, spends made elsewhere, and data that keeps changing."""

import json
from pathlib import Path

import dp_accounting as google
import pandas as pd
import pytest

import dprelease as dp
from tests.samples import SCHEMA, charges, people, register, stepwise

FEBRUARY = "day BETWEEN '2024-02-01' AND '2024-02-29'"
SGD = "--noise-multiplier", 1.1, "--sampling-rate", 0.004, "--steps", 2000


@pytest.fixture
def location(tmp_path):
    return tmp_path / "dprelease.db"


def monthly(last="2024-12-31"):
    unit = {"column": "id", "max_rows": 2, "per": "month", "time": "day"}
    day = {"type": "date", "min": "2024-01-01", "max": last}
    columns = {"day": day, "sex": {"type": "category", "values": ["F", "M"]}}
    return dp.Schema.from_dict({"unit": unit, "append_only": "day", "columns": columns})


def visits(*days):
    return pd.DataFrame({"id": 1, "sex": "F", "day": [f"2024-{day}" for day in days]})


def test_a_late_row_affects_only_its_own_period(ledger):
    data = ledger.register("v", visits("01-20"), monthly(), dp.Budget(1))
    data.where("day < '2024-02-01'").release(stepwise(1), epsilon=1)
    data = ledger.update("v", visits("01-20", "01-05", "02-02"), corrected=True)
    assert (data.where(FEBRUARY).remaining(), data.remaining()) == (1, 0)


@pytest.mark.parametrize("last", ["2024-01-31", "2024-01-25"])
def test_extending_the_time_column_costs_nothing_and_frees_no_old_period(ledger, last):
    data = ledger.register("v", visits("01-20"), monthly(last), dp.Budget(1))
    data.release(stepwise(1), epsilon=1)
    data = ledger.update("v", visits("01-20", "02-02"), schema=monthly())
    assert data.where("day = '2024-01-30'").remaining() == 0
    data.where("day >= '2024-02-01'").release(stepwise(1), epsilon=1)
    assert ledger.budget("v")["lifetime"]["epsilon"] == 12
    ledger.verify()


def test_an_update_that_would_forfeit_a_release_asks_first(cli, ledger):
    def interrupt(step, value):
        raise KeyboardInterrupt

    people().to_csv("people.csv", index=False)
    data = register(ledger, data="people.csv").where("sex = 'F'")
    with pytest.raises(KeyboardInterrupt):
        data.release(stepwise(after_step=interrupt), epsilon=0.25, name="cut")
    head = ledger.verify()["head"]
    shown = cli("update", "people", "--epsilon", 2, "--dry-run").out
    assert ["people", "0.75", "1.75"] in [line.split() for line in shown.splitlines()]
    assert "forfeit nothing" in shown
    people(50).to_csv("people.csv", index=False)
    shown = cli("update", "people", "--dry-run").out
    assert "unfinished releases cut" in shown
    assert "outside the selections" in shown
    assert cli("update", "people").status == 2
    assert ledger.verify()["head"] == head
    assert cli("update", "people", "--yes").status == 0


def test_no_percentage_misleads(cli, ledger):
    dp.releases.histogram(register(ledger, 1, 1e-6), "sex", rho=0.001, name="h")
    shown = cli("budget", "people").out
    assert "4.6%" in shown
    assert "20 more like the last one" in shown
    assert cli("audit", "--html", "a.html").status == 0
    assert "20 more like the last one" in Path("a.html").read_text()


def test_an_allocation_has_spent_only_its_own_releases(ledger):
    register(ledger).release(stepwise(1), epsilon=0.85)
    ledger.allocate("people", "team", 0.4)
    team = ledger.budget("people")["allocations"]["team"]
    assert (team["spent"]["epsilon"], team["remaining"]["epsilon"]) == (0, 0.15)


def test_a_budget_in_rho(cli, ledger):
    people().to_csv("people.csv", index=False)
    Path("s.yaml").write_text(json.dumps(SCHEMA.to_dict()))
    assert cli("init", "people", "people.csv", "--schema", "s.yaml", "--rho", 0.5).status == 0
    data = ledger.dataset("people")
    dp.releases.histogram(data, "sex", rho=0.3)
    dp.releases.histogram(data, "sex", epsilon=0.6)
    refused = cli("record", "people", "a table", "--rho", 0.03)
    assert (refused.status, "has rho 0.02 left of 0.5" in refused.err) == (3, True)
    assert cli("record", "people", "a table", "--epsilon", 0.1, "--delta", 1e-9).status == 3
    assert cli("update", "people", "--epsilon", 9).status == 2
    assert cli("update", "people", "--rho", 0.6).status == 0
    assert cli("allocate", "people", "team", "--rho", 0.05).status == 0
    status = ledger.budget("people")
    assert [status[key]["rho"] for key in ("limit", "spent", "remaining")] == [0.6, 0.48, 0.12]
    assert cli("audit", "--html", "a.html").status == cli("budget", "people").status == 0
    assert "<td>rho 0.6</td><td>rho 0.48</td>" in Path("a.html").read_text()


def test_a_named_record_or_charge_is_paid_once(cli, ledger):
    data = register(ledger, 8, 1e-5)
    for _ in range(2):
        assert cli("record", "people", "a model", *SGD, "--name", "model").status == 0
        data.charge(dp.Cost.pure(1), method="own", name="count")
    model, _ = (charge["cost"] for charge in charges(ledger))
    step = google.PoissonSampledDpEvent(0.004, google.GaussianDpEvent(1.1))
    theirs = google.rdp.RdpAccountant().compose(step, 2000).get_epsilon(model["delta"])
    assert model["epsilon"] == pytest.approx(theirs, rel=0.02)
    assert cli("record", "people", "a model", "--epsilon", 1, "--name", "model").status == 2
    assert cli("record", "people", "a model", *SGD[:4]).status == 2
    ledger.verify()


def test_only_the_first_spend_can_take_all_of_delta(ledger):
    data = register(ledger, 8, 1e-5)
    ledger.record_release("people", "a model", epsilon=3, delta=1e-5)
    data.release(stepwise(1), epsilon=1)
    assert (data.remaining(), ledger.budget("people")["limit"]["mode"]) == (4, "basic")
    other = ledger.register("v", visits("01-20"), monthly(), dp.Budget(8, 1e-5))
    other.release(stepwise(1), epsilon=1)
    with pytest.raises(dp.BudgetExceeded, match="raise the budget's delta"):
        ledger.record_release("v", "a model", epsilon=3, delta=1e-5)
    ledger.verify()


def test_a_history_that_needs_the_renyi_filter_survives_new_limits(ledger):
    data = register(ledger, 1.2, 1e-6)
    ledger.allocate("people", "team", 1.2)
    for cost in (dp.Cost.pure(0.5), dp.Cost.concentrated("50/7200")):
        data.charge(cost, method="own", allocation="team")
    ledger.update("people", budget=dp.Budget(1.25, 1e-6))
    ledger.allocate("people", "team", dp.Budget(1.19, 1e-6))
    ledger.record_release("people", "a count", epsilon=0.01, allocation="team")
    with pytest.raises(dp.InputError, match="already spent more"):
        ledger.update("people", budget=dp.Budget(1.15, 1e-6))
    ledger.verify()
