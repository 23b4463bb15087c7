"""A small table, and a plan of several measurements, for tests of the core."""

from fractions import Fraction

import pandas as pd

import dprelease as dp
from dprelease.release import Output, Procedure
from dprelease.schema.axes import make_axis

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 100},
    "sex": {"type": "category", "values": ["F", "M"]},
}
SCHEMA = dp.Schema.from_dict({"unit": "row", "columns": COLUMNS})


def people(rows=40):
    return pd.DataFrame(
        {"age": [20 + 7 * i % 60 for i in range(rows)], "sex": ["FMF"[i % 3] for i in range(rows)]}
    )


def register(ledger, epsilon=1, delta=0, data=None, **options):
    data = people() if data is None else data
    return ledger.register("people", data, SCHEMA, dp.Budget(epsilon, delta), **options)


def stepwise(steps=3, after_step=lambda step, value: None, **options):
    """Counts the rows of each sex `steps` times, calling `after_step` with what it saw."""

    def run(meter, rows):
        counts = rows.counts([make_axis(rows.schema.column("sex"))])
        seen = []
        for step in range(steps):
            seen.append(int(meter.noise(counts, Fraction(1, steps)).values[0]))
            after_step(step, seen[-1])
        return Output(
            pd.DataFrame({"seen": seen, "drawn": meter.random.integers(10**9, size=steps)})
        )

    parameters = {"steps": steps}
    return Procedure(
        result=dp.Release,
        method="stepwise",
        parameters=parameters,
        columns=["seen", "drawn"],
        run=run,
        **options,
    )


def charges(ledger):
    return [entry for entry in ledger.audit() if entry["kind"] == "charge"]
