"""Queries, private bounds and streams."""

from fractions import Fraction
from functools import partial

import pandas as pd

from dprelease import releases
from dprelease.predicate import Predicate
from dprelease.releases.queries import METHODS, MedianStream, ThresholdStream
from dprelease.releases.queries.candidates import Pool
from tests.privacy.case import USER, Case, table_cases
from tests.privacy.cases.metering import releasing
from tests.privacy.neighbours import TABLE, WORDS

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 3},
    "cost": {"type": "float", "min": -1, "max": 2, "nullable": True},
    "town": {"type": "text"},
}
CROWD = [{"age": 1, "cost": 1, "town": town} for town in WORDS] * 20
BANDS = pd.DataFrame({"age": [0, 1, 2], "band": ["a", "a", "b"], "rate": [1, -2, 5]})
SUMS = "age, COUNT(*), AVG(cost), VAR(age) FROM {} GROUP BY age"
LINKED = {
    "people": {"key": "user", "columns": {"age": COLUMNS["age"]}},
    "visits": {"key": "visit", "columns": {"town": COLUMNS["town"]}},
    "bills": {
        "parent": {"table": "visits", "by": "visit"},
        "columns": {"cost": COLUMNS["cost"], "fee": {"type": "float"}},
    },
    "rates": {"public": True, "columns": {"age": COLUMNS["age"], "rate": {"type": "integer"}}},
}
RATES = [{TABLE: "rates", "age": age, "rate": rate} for age, rate in ((0, 1), (3, 2), (3, -5))]
BILLS = "people JOIN visits USING (user) JOIN bills USING (visit)"
UNBOUNDED = {"column": "user"}


def asking(sql, **options):
    def release(data, **terms):
        return releases.query(data, "SELECT " + sql.format(f'"{data.name}"'), **options, **terms)

    return release


def on_tables(name, release, **options):
    return table_cases(f"queries/{name}", COLUMNS, release, where="age > 0", **options)


def on_users(name, sql, delta=0, background=(), unit=USER, **options):
    schema = {"unit": unit, "weight": "weight", "columns": COLUMNS}
    release = asking(sql, **options)
    return Case(
        name=f"queries/{name}", schema=schema, release=release, delta=delta, background=background
    )


def on_linked(name, sql, unit=UNBOUNDED, **options):
    schema, release = {"unit": unit, "tables": LINKED}, asking(sql, **options)
    return Case(name=f"queries/linked-{name}", schema=schema, release=release, background=RATES)


def thresholds(meter, rows):
    stream = ThresholdStream(meter, lambda where: rows, Fraction(1), 1)
    return next((least for least in (6, 4, 2) if stream.above("age > 0", least)), 0)


def medians(meter, rows):
    pool = Pool([rows.schema.column("age")], 4, meter.random)
    stream = MedianStream(meter, lambda where: rows, pool, Predicate.ALWAYS, 2, 1)
    return [stream.count(f"age > {age}").value for age in (0, 1)]


CASES = [
    *(
        case
        for method in METHODS
        for case in on_tables(
            method,
            asking(SUMS, method=method),
            covers=(METHODS, method),
            delta=0 if method == "laplace" else 1e-6,
        )
    ),
    *on_tables("sum", asking("SUM(cost) FROM {}")),
    *on_tables("quantile", asking("QUANTILE(age, 0.75) FROM {} GROUP BY age > 1")),
    *on_tables("expression", asking("AVG(age) FILTER (WHERE cost > 0) FROM {}")),
    *on_tables("join", asking("AVG(rate) FROM {} JOIN b USING (age)", tables={"b": BANDS})),
    *on_tables("keys", asking("SUM(age) FROM {} GROUP BY town"), delta=1e-6, background=CROWD),
    on_users("units", "COUNT(DISTINCT user) FROM {} GROUP BY town", 1e-6, CROWD, max_groups=1),
    on_users("keys-only", "town FROM {} GROUP BY town", 1e-6, CROWD),
    on_users("keys-limits", "AVG(cost) FROM {} GROUP BY town, age", 1e-6, CROWD, max_groups=2),
    on_users("keys-any-rows", "COUNT(*) FROM {} GROUP BY town", 1e-6, CROWD, {"max_rows": 3}),
    on_users("merged", "STDDEV(cost) FROM {} GROUP BY age // 2", 1e-6, method="gaussian"),
    on_users(
        "limits",
        "COUNT(DISTINCT user), AVG(cost), SUM(age * 2), MEDIAN(-age) FROM {} GROUP BY age // 2",
        max_groups=1,
        max_rows_per_group=2,
    ),
    on_users("found-rows", "COUNT(*), SUM(cost) FROM {} GROUP BY age", unit=UNBOUNDED),
    on_linked("found-amounts", f"SUM(fee), AVG(fee) FROM {BILLS}"),
    on_linked("cut", f"age, SUM(cost * rate) FROM {BILLS} JOIN rates USING (age) GROUP BY 1", USER),
    on_linked(
        "nested",
        "AVG(n), MEDIAN(n % 3) FROM (SELECT user, COUNT(*) AS n FROM visits v WHERE EXISTS "
        "(SELECT 1 FROM bills b WHERE b.visit = v.visit) GROUP BY user)",
        max_rows=2,
    ),
    *on_tables("bounds", partial(releases.bounds, columns=["age", "cost"])),
    *on_tables("sparse-vector", releasing(thresholds, row_linear=False)),
    *on_tables("median-mechanism", releasing(medians, row_linear=False)),
]
