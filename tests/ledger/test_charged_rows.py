"""A release reads only the rows that its charge paid for, and is paid for once."""

import pytest

import dprelease as dp
from dprelease import plans, releases
from dprelease.predicate import Predicate
from dprelease.runtime import spending
from dprelease.runtime.order import Order
from tests.ledger.test_accounts import FEBRUARY, monthly, visits
from tests.samples import charges, people, register, stepwise


@pytest.fixture
def location(tmp_path):
    return tmp_path / "dprelease.db"


def interrupt(data):
    def stop(step, value):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        data.release(stepwise(2, stop), epsilon=0.5, name="cut")


def test_a_view_cannot_pass_one_period_off_as_another():
    moved = {"moved": "SELECT id, sex, day + INTERVAL 31 DAY AS day FROM v"}
    with pytest.raises(dp.SchemaError, match="neither `per`"):
        dp.Schema.from_dict(monthly().to_dict() | {"views": moved})


@pytest.mark.parametrize("limit", [3, "auto"])
def test_a_bound_of_its_own_pays_for_whole_periods(ledger, limit):
    data = ledger.register("v", visits("01-10", "01-20"), monthly(), dp.Budget(1))
    part = data.where("sex = 'F' AND day < '2024-01-15'").bounded(limit)
    releases.histogram(part, "sex", epsilon=1)
    assert data.where("sex = 'M' AND day = '2024-01-31'").remaining() == 0
    assert data.where(FEBRUARY).remaining() == 1


def test_a_query_cannot_pass_one_period_off_as_another(ledger):
    data = ledger.register("v", visits("01-10"), monthly(), dp.Budget(1))
    moved = "SELECT id, day + INTERVAL 31 DAY AS day FROM v"
    releases.query(data, f"SELECT COUNT(*) FROM ({moved}) AS m WHERE {FEBRUARY}", epsilon=1)
    assert data.where("day < '2024-02-01'").remaining() == 0


def test_no_release_reads_a_row_of_a_period_that_is_added_later(ledger):
    with pytest.raises(dp.InputError, match="would merge two units"):
        ledger.register("v", visits("01-20", "02-02"), monthly("2024-01-31"), dp.Budget(1))


@pytest.mark.parametrize(("meant", "finishes"), [("age < 30", True), ("age < 41", False)])
def test_a_retry_is_held_to_the_region_of_its_charge(ledger, monkeypatch, meant, finishes):
    data = register(ledger)
    interrupt(data.where("age < 40"))
    retried, region = data.where("age < 40"), data.where(meant).predicate.region()
    monkeypatch.setattr(Predicate, "region", lambda self: region)
    if finishes:
        retried.release(stepwise(2), epsilon=0.5, name="cut")
    else:
        with pytest.raises(dp.ReleaseLost, match="did not pay for"):
            retried.release(stepwise(2), epsilon=0.5, name="cut")
    assert len(ledger.measurements(charges(ledger)[0]["number"])) == 1 + finishes


def test_a_step_that_another_run_pays_for_meanwhile_is_paid_once(ledger, monkeypatch):
    data, rows = register(ledger), Order.rows
    steps = [{"release": "histogram", "by": "sex", "epsilon": 0.25, "name": n} for n in "ab"]
    plan = {"dataset": "people", "steps": steps}

    def overtaken(order):
        monkeypatch.setattr(Order, "rows", rows)
        plans.run(ledger, plan | {"steps": steps[1:]}, data=data)
        return rows(order)

    monkeypatch.setattr(spending, "MOST_LOCKS", 1)
    monkeypatch.setattr(Order, "rows", overtaken)
    with pytest.raises(dp.NameTaken, match="Run this again"):
        plans.run(ledger, plan, data=data)
    assert [each.replayed for each in plans.run(ledger, plan, data=data)] == [False, True]
    assert data.remaining() == 0.5


def test_a_mode_that_the_curator_chose_is_kept(ledger):
    ledger.register("v", visits("01-20"), monthly(), dp.Budget(8, 1e-5, "zcdp"))
    with pytest.raises(dp.BudgetExceeded):
        ledger.record_release("v", "a model", epsilon=3, delta=1e-5)
    assert ledger.budget("v")["limit"]["mode"] == "zcdp"


def test_limits_still_change_after_the_first_spend_took_all_of_delta(cli, ledger):
    register(ledger, 8, 1e-5)
    ledger.record_release("people", "a model", epsilon=3, delta=1e-5)
    assert cli("update", "people", "--epsilon", 9).status == 0
    assert cli("allocate", "people", "team", "--epsilon", 1).status == 0
    assert ledger.dataset("people").remaining() == 6
    ledger.verify()


def test_update_asks_only_while_a_release_could_be_forfeited(cli, ledger):
    people().to_csv("people.csv", index=False)
    interrupt(register(ledger, data="people.csv"))
    assert cli("update", "people", "--corrected").status == 2
    assert cli("update", "people").status == cli("update", "people", "people.csv").status == 0
    people(50).to_csv("newer.csv", index=False)
    assert cli("update", "people", "newer.csv").status == 2
    ledger.dataset("people").release(stepwise(2), epsilon=0.5, name="cut")
    assert cli("update", "people", "newer.csv").status == 0


def test_steps_that_look_alike_keep_their_own_names_and_amounts(ledger):
    register(ledger)
    step = {"release": "histogram", "by": "sex"}
    steps = [step, step | {"name": "own"}, step | {"share": 2}, step | {"by": "age"}, step]
    priced = plans.price(ledger, {"dataset": "people", "epsilon": 0.6, "steps": steps}).steps
    assert [each.record["cost"]["epsilon"] for each in priced] == [0.1, 0.1, 0.2, 0.1, 0.1]
    assert len({each.record["name"] for each in priced}) == 5
    first, same, doubled, other, _ = (each.record["expected_error"] for each in priced)
    assert other != first == same != doubled
