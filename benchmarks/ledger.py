"""A charge as the history grows, beside diffprivlib's; a plan's rerun; and a stream's storage."""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

import pandas as pd
from diffprivlib import BudgetAccountant

import dprelease as dp
from dprelease import plans, releases
from dprelease.accounting import Spend
from dprelease.ledger import accounts
from dprelease.predicate import parse_predicate

SIZES = 100, 10_000
REGIONS = 100
SAMPLES = 25
STEPS = 1000
FEEDS = 40
EPSILON = dp.Cost.pure("0.001")
LIMIT = dp.Budget(2)  # the longer history fits only by parallel composition

Charge = Callable[[], object]


def cpu_milliseconds(charges: list[Charge]) -> list[float]:
    """Medians. The charges take turns, so that a busy machine slows them alike."""
    timings: list[list[float]] = [[] for _ in charges]
    for _ in range(SAMPLES):
        for charge, taken in zip(charges, timings, strict=True):
            start = time.process_time()
            charge()
            taken.append(time.process_time() - start)
    return [1000 * median(taken) for taken in timings]


def ours(folder: str, size: int) -> Charge:
    """One more charge on a ledger of `size` entries, which cycle over overlapping age ranges."""
    schema = dp.Schema.from_dict(
        {"unit": "row", "columns": {"age": {"type": "integer", "min": 0, "max": 200}}}
    )
    ledger = dp.Ledger(Path(folder) / f"{size}.db")
    ledger.register("people", pd.DataFrame({"age": [1]}), schema, LIMIT)
    predicates = [parse_predicate(f"age BETWEEN {i} AND {i + 4}", schema) for i in range(REGIONS)]
    spends = [Spend(EPSILON, p.region(), row_linear=True) for p in predicates]
    made = count()

    def charge(times: int = 1) -> None:
        with ledger._store.writing() as connection:
            current = accounts.read_account(connection, "people")
            charges = [(spends[next(made) % REGIONS], {"method": "test"}) for _ in range(times)]
            accounts.charge_all(connection, current, charges)

    charge(size)
    return charge


def diffprivlib(size: int) -> Charge:
    accountant = BudgetAccountant(epsilon=1000)
    accountant._BudgetAccountant__spent_budget = [(0.001, 0)] * size  # filling it is quadratic
    return partial(accountant.spend, 0.001, 0)


def rerun(folder: str) -> None:
    """Each step has its own selection and its own file."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    ledger = dp.Ledger(Path(folder) / "plan.db")
    schema = dp.Schema(unit="row", columns={"x": {"type": "integer", "min": 0, "max": STEPS}})
    pd.DataFrame({"x": range(STEPS)}).to_csv(source := f"{folder}/x.csv", index=False)
    ledger.register("t", source, schema, LIMIT)
    steps = [
        {"release": "query", "sql": f"SELECT COUNT(*) FROM t WHERE x >= {i}"}
        | {"out": f"{folder}/{i}.csv"}
        for i in range(STEPS)
    ]
    for label in ("paid for", "run again"):
        start = time.process_time()
        plans.run(ledger, {"dataset": "t", "epsilon": 1, "steps": steps})
        print(f"A plan of {STEPS:,} queries, {label}: {time.process_time() - start:.1f} CPU s")


def stream(folder: str) -> None:
    ledger, groups = dp.Ledger(path := Path(folder) / "stream.db"), list(map(str, range(50)))
    columns = {
        "day": {"type": "integer", "min": 0, "max": 364},
        "group": {"type": "category", "values": groups},
    }
    days = [pd.DataFrame({"day": day, "group": groups}) for day in range(FEEDS + 1)]
    data = ledger.register("t", days[0], dp.Schema(unit="row", columns=columns), LIMIT)
    live = releases.open_stream(data, "day", by="group", epsilon=1, name="live")
    live.feed(0)
    before = path.stat().st_size
    published = sum(len(live.feed(day, days[day]).to_csv()) for day in range(1, FEEDS + 1))
    stored = path.stat().st_size - before
    print(f"A feed publishes {published // FEEDS:,} bytes, and stores {stored // FEEDS:,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used: the history is made up")
    parser.parse_args()
    print("CPU ms per charge        100 entries  10,000 entries  ratio")
    with tempfile.TemporaryDirectory() as scratch:
        makers = {
            "dprelease, on disk": partial(ours, scratch),
            "diffprivlib, in memory": diffprivlib,
        }
        for label, make in makers.items():
            small, large = cpu_milliseconds([make(size) for size in SIZES])
            print(f"{label:<24} {small:>11.2f} {large:>15.2f} {large / small:>6.1f}")
        stream(scratch)
        rerun(scratch)


if __name__ == "__main__":
    main()
