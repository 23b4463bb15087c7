"""A plan as one mechanism, through the ledger."""

import json
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import pandas as pd
import pytest

import dprelease as dp
from dprelease import plans
from dprelease.ledger.verify import verify_history
from dprelease.runtime import results
from tests.ledger.test_verify import rechained
from tests.samples import SCHEMA, charges, people, register

STEP = {"release": "histogram", "by": "sex", "method": "flat"}


def plan(*steps, **fields):
    return {"dataset": "people", "steps": list(steps)} | fields


def at(epsilon, count=1, **fields):
    return [STEP | {"epsilon": epsilon} | fields] * count


@pytest.mark.parametrize(
    ("budget", "steps"),
    [
        (dp.Budget(0.95, 1e-6), at(0.5) + at(0.01, 100)),
        (dp.Budget(1, 1e-6), at(0.01, 500)),
        (dp.Budget(1, 1e-6, "basic"), at(0.01, 550)),
    ],
)
def test_plans_that_fit_only_as_a_whole(ledger, budget, steps):
    ledger.register("people", people(), SCHEMA, budget)
    cost = plans.price(ledger, plan(*steps)).costs["people"]
    assert cost.epsilon <= budget.epsilon < cost.separately


def test_a_refusal_names_the_price_of_the_whole(ledger):
    register(ledger, 0.3, 1e-6)
    with pytest.raises(dp.BudgetExceeded, match=r"needs epsilon 0\.39"):
        plans.price(ledger, plan(*at(0.01, 100)))


def test_fixed_steps_may_add_up_to_more_than_the_plan_if_they_cost_less(ledger):
    register(ledger, 1, 1e-6)
    assert plans.price(ledger, plan(*at(0.01, 60), epsilon=0.5)).costs["people"].epsilon < 0.5
    with pytest.raises(dp.InputError, match="cover all"):
        plans.price(ledger, plan(*at(0.01, 60), epsilon=0.2))


def test_a_shared_epsilon_buys_less_noise_and_survives_a_crash_and_a_new_limit(ledger, monkeypatch):
    data, keep = register(ledger, 2, 1e-6), results.keep
    shared = plan(*[STEP] * 30, epsilon=1)

    def crash_on_the_tenth(store, charge, *rest):
        if charge["number"] == 11:
            raise KeyboardInterrupt
        keep(store, charge, *rest)

    monkeypatch.setattr(results, "keep", crash_on_the_tenth)
    with pytest.raises(KeyboardInterrupt):
        plans.run(ledger, shared, data=data)
    monkeypatch.undo()
    loads = ledger.budget("people")["usage"]["loads"]
    assert 0.999 <= loads["epsilon"] <= 1
    assert loads["delta"] <= 2.5e-7
    dp.releases.histogram(data, "sex", epsilon=0.5)
    ledger.update("people", budget=dp.Budget(3, 1e-5))
    released = plans.run(ledger, shared, data=register(ledger, 3, 1e-5))
    assert len(charges(ledger)) == 31
    (epsilon,) = {release.record["cost"]["epsilon"] for release in released}
    assert 1.25 < epsilon * 30 < 1.35
    assert float(Fraction(released[-1].record["noise"][0]["epsilon"])) == epsilon
    assert ledger.budget("people")["usage"]["loads"]["epsilon"] == pytest.approx(1.5, abs=1e-3)
    ledger.verify()


@pytest.mark.parametrize("fields", [{"delta": 0, "steps": [STEP] * 30}, {"steps": [STEP] * 5}])
def test_a_plan_takes_no_delta_if_told_not_to_or_for_no_gain(ledger, fields):
    register(ledger, 1, 1e-6)
    cost = plans.price(ledger, plan(epsilon=1) | fields).costs["people"]
    assert (cost.epsilon, cost.delta, cost.scale) == (1, 0, 1)


def test_steps_on_disjoint_rows_are_priced_side_by_side(ledger):
    register(ledger, 1, 1e-6)
    women, men = (at(0.01, 60, where=f"sex = '{sex}'") for sex in "FM")
    one, both = (plans.price(ledger, plan(*s)).costs["people"] for s in (women, women + men))
    assert one.epsilon == both.epsilon < 0.4


def test_steps_on_overlapping_rows_are_priced_on_their_union(ledger):
    data = register(ledger, 1, 1e-6)
    steps = [STEP | {"epsilon": 0.02, "where": f"age >= {age}"} for age in range(20, 50)]
    plans.run(ledger, plan(*steps), data=data)
    assert 0.5 < data.where("age = 20").remaining() == data.remaining() < 0.6
    assert data.where("age < 20").remaining() == 1
    ledger.verify()


def test_plans_on_disjoint_rows_of_one_unit_still_share_one_budget(ledger):
    columns = {"sex": {"type": "category", "values": ["F", "M"]}}
    columns["month"] = {"type": "integer", "min": 1, "max": 12}
    schema = dp.Schema.from_dict({"unit": {"column": "id", "max_rows": 3}, "columns": columns})
    rows = pd.DataFrame({"id": [1], "sex": ["F"], "month": [1]})
    data = ledger.register("people", rows, schema, dp.Budget(1, 1e-6))
    for month in (1, 2):
        released = plans.run(
            ledger, plan(*[STEP] * 25, epsilon=1, where=f"month = {month}"), data=data
        )
        assert released[0].record["cost"]["epsilon"] > 0.044


def test_the_audit_prices_a_plan_again(ledger):
    plans.run(ledger, plan(*at(0.02, 25)), data=register(ledger, 1, 1e-6))

    def cheapen(history):
        for entry in history[1:26]:
            entry["joint"]["epsilon"] = str(float(entry["joint"]["epsilon"]) * 0.995)

    with pytest.raises(dp.VerificationFailed, match="costs more than it was charged"):
        verify_history(rechained(ledger, cheapen))
    with pytest.raises(dp.VerificationFailed, match="lacks some of its steps"):
        verify_history(ledger.evidence().entries[:25])


def test_a_long_plan_holds_one_lock_at_a_time(ledger, monkeypatch):
    data, holding, held, most = register(ledger), ledger._store.holding, [], []

    @contextmanager
    def counted(name):
        with holding(name):
            held.append(name)
            most.append(len(held))
            yield
            held.pop()

    monkeypatch.setattr(ledger._store, "holding", counted)
    assert len(plans.run(ledger, plan(*at(0.01, 20)), data=data)) == 20
    assert max(most) == 1


def test_the_dry_run_shows_the_gain(cli, ledger):
    register(ledger, 1, 1e-6)
    Path("plan.yaml").write_text(json.dumps(plan(*[STEP] * 25, epsilon=1)))
    assert "times its share, and about 1" in cli("run", "plan.yaml", "--dry-run").out
