"""Stores what users would have, for later versions to open: `python -m tests.formats.write FOLDER`.

Run it once for each new format, into a new folder. Never write over an old one. The ledger keeps
the full paths of its files, so write it somewhere neutral, and then copy it here.
"""

import os
import shutil
import sys
from contextlib import chdir, suppress
from fractions import Fraction
from pathlib import Path
from random import Random

import dprelease as dp
from dprelease import plans, releases
from tests.ledger.interrupting import after_draws
from tests.privacy.case import all_cases
from tests.privacy.harness import order_of, release
from tests.privacy.neighbours import frame, neighbours
from tests.samples import people, stepwise

SCHEMA = """\
unit: row
columns:
  age: {type: integer, min: 0, max: 100}
  sex: {type: category, values: [F, M]}
"""
PLAN = """\
dataset: people
epsilon: 0.5
steps:
  - {release: query, sql: "SELECT sex, AVG(age) AS age FROM people GROUP BY sex", share: 2}
  - {release: histogram, by: "age:10", where: "sex = 'F'", out: ages.csv}
"""
LONG_PLAN = {
    "dataset": "many",
    "epsilon": 0.5,
    "steps": [
        {"release": "histogram", "by": f"age:{bins}", "method": "flat"} for bins in range(1, 31)
    ],
}


def interrupt(step, value):
    if step == 1:
        raise KeyboardInterrupt


def write_history(ledger):
    Path("schema.yaml").write_text(SCHEMA)
    Path("plan.yaml").write_text(PLAN)
    data = ledger.register("people", people(), dp.Schema.load("schema.yaml"), dp.Budget(2, 1e-6))
    plans.run(ledger, "plan.yaml", data=data)
    ledger.allocate("people", "team", 1)
    data.note("looked at the rows")
    with suppress(KeyboardInterrupt):
        data.release(stepwise(after_step=interrupt), epsilon=0.25, name="cut", allocation="team")


def write_calls_and_feeds(ledger):
    """An interrupted release without a name, and a stream that has dropped an earlier state."""
    data = ledger.register("calls", people()[4:], dp.Schema.load("schema.yaml"), dp.Budget(2))
    with suppress(KeyboardInterrupt), after_draws(1):
        releases.query(data, "SELECT COUNT(*), MEDIAN(age) FROM calls", epsilon=Fraction(1, 3))
    stream = releases.open_stream(data, "age", method="kalman", epsilon=1, name="live")
    for step in range(2):
        stream.feed(step)


def write_other_prices(ledger):
    """A plan that is priced as a whole, and a budget in zCDP with a spend made elsewhere."""
    schema = dp.Schema.load("schema.yaml")
    data = ledger.register("many", people()[1:], schema, dp.Budget(1, 1e-6))
    plans.run(ledger, LONG_PLAN, data=data)
    ledger.register("concentrated", people()[2:], schema, dp.Budget(rho=1))
    ledger.record_release("concentrated", "totals", rho=0.1)
    ledger.register("trained", people()[3:], schema, dp.Budget(8, 1e-5))
    ledger.record_release("trained", "a model", noise_multiplier=2, sampling_rate=0.01, steps=100)


def write_one_of_each_kind(ledger):
    kinds = {order_of(case, 1).plan.result: case for case in all_cases()}
    registered = {}
    for seed, (kind, case) in enumerate(kinds.items()):
        if (key := repr(case.schema)) not in registered:
            rows = frame(case.parsed, neighbours(case, Random(seed)).larger)
            budget = dp.Budget(5, 20 * case.delta)
            registered[key] = ledger.register(kind.family, rows, case.parsed, budget)
        data = registered[key]
        release(case, data.where(case.where) if case.where else data, epsilon=1, name=kind.family)


if __name__ == "__main__":
    os.environ["DPRELEASE_USER"] = "curator"
    Path(sys.argv[1]).mkdir()
    with chdir(sys.argv[1]):
        stored = dp.Ledger("ledger.db")
        write_history(stored)
        write_calls_and_feeds(stored)
        write_other_prices(stored)
        write_one_of_each_kind(stored)
        stored.evidence().save("evidence.json")
        shutil.rmtree("ledger.db.locks")
        for lock in Path().glob(".*.lock"):
            lock.unlink()
