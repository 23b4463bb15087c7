"""Each way of measuring that the meter offers, under each kind of privacy unit."""

from fractions import Fraction

import numpy as np
import pandas as pd

from dprelease.metering import Sensitivity, statistic
from dprelease.metering.meter import cells
from dprelease.release import Output, Procedure, Release
from dprelease.schema.axes import make_axis
from tests.privacy.case import USER, Case, table_cases
from tests.privacy.neighbours import WORDS

COLUMNS = {"age": {"type": "integer", "min": 0, "max": 3}, "town": {"type": "text"}}
NODE = {"type": "integer", "min": 0, "max": 3}
CROWD = [{"age": 1, "town": town} for town in WORDS] * 20  # enough to pass a threshold


def releasing(measure, **options):
    """A release function whose table holds the numbers that `measure(meter, rows)` gives."""

    def run(meter, rows):
        return Output(pd.DataFrame({"value": np.ravel(measure(meter, rows))}))

    plan = Procedure(
        result=Release, method="test", parameters={}, columns=["value"], run=run, **options
    )
    return lambda data, **terms: data.release(plan, **terms)


def ages(rows):
    return rows.counts([make_axis(rows.schema.column("age"))])


@statistic(Sensitivity(l1=1, monotone=True))
def one_count(counts, cell):
    return counts[cell]


@statistic(Sensitivity(l1=2, monotone=True))
def degrees(edges):
    return np.bincount(edges.ravel(), minlength=4)


def noise(meter, rows):
    return meter.noise(ages(rows), 1).values


def select(meter, rows):
    return meter.select(cells(ages(rows)), 1)


def partition(meter, rows):
    sub_budgets = meter.partition(ages(rows), 1)
    halves = sub_budgets.noise(np.array([0, 0, 1, 1]), Fraction(1, 2)).values
    finer = [0, 1, 2, 2] if halves[0] > halves[1] else [0, 0, 1, 2]
    return sub_budgets.noise(np.array(finer), Fraction(1, 2)).values


def sparse_vector(meter, rows):
    counts = ages(rows)
    above = meter.sparse_vector(1, sensitivity=rows.schema.max_rows)
    return next((cell for cell in range(4) if above(one_count(counts, cell), 2)), -1)


def first_above(meter, rows):
    found = meter.first_above(cells(ages(rows)), 1)
    return -1 if found is None else found


def keys(meter, rows):
    return meter.keys(rows.keys([rows.schema.column("town")]), 1).counts


def noisy_degrees(meter, rows):
    return meter.noise(degrees(rows.edges()), 1).values


def on_tables(name, release, **options):
    return table_cases(f"metering/{name}", COLUMNS, release, where="age > 0", **options)


def on_unit(name, measure, **schema):
    return Case(name=f"metering/{name}", schema=schema, release=releasing(measure))


CASES = [
    *on_tables("laplace", releasing(noise)),
    *on_tables("gaussian", releasing(noise, gaussian=True), delta=1e-6),
    *on_tables("select", releasing(select)),
    *on_tables("partition", releasing(partition)),
    *on_tables("sparse-vector", releasing(sparse_vector, row_linear=False)),
    *on_tables("first-above", releasing(first_above)),
    *on_tables("keys", releasing(keys, keys=Fraction(1)), delta=1e-6, background=CROWD),
    on_unit("weighted-rows", noise, unit="row", weight="weight", columns=COLUMNS),
    on_unit("groups", noise, unit={"max_rows": 3}, columns=COLUMNS),
    on_unit("constant", noise, unit=USER | {"constant": ["age"]}, columns=COLUMNS),
    on_unit("edges", noisy_degrees, unit={"edge": ["a", "b"]}, columns={"a": NODE, "b": NODE}),
    on_unit("nodes", noisy_degrees, unit={"node": ["a", "b"]}, columns={"a": NODE, "b": NODE}),
]
