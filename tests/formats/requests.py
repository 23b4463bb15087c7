"""Named requests of every family, as a user of format 1 typed them. Only ever add to these."""

import pandas as pd

import dprelease as dp
from dprelease import releases, valuation

PLANS = {
    "people": [
        {"release": "query", "sql": "SELECT sex, COUNT(*) FROM people GROUP BY sex", "share": 2},
        {"release": "histogram", "by": ["age:4", "sex"], "whole": True, "where": "age > 2"},
        {"release": "spatial", "x": "x", "y": "y", "resolution": 4, "epsilon": 0.5},
        {"release": "series", "time": "day", "every": "week"},
        {"release": "synthetic", "columns": ["age", "sex"], "rows": 5, "method": "independent"},
        {"release": "value", "target": "sex", "validation": "validation.csv", "by": "ward"},
    ],
    "friends": [
        {"release": "graph", "method": "dk1"},
        {"release": "graph-statistic", "statistic": "edges"},
    ],
    "visits": [{"release": "patterns", "kind": "itemsets", "item": "item", "top": 3}],
}


def _query(sql, dataset="people", **options):
    return dataset, releases.query, {"sql": "SELECT " + sql.format(dataset), **options}


def _each(family, dataset, function, methods, **options):
    return {
        f"{family} {method}": (dataset, function, {"method": method, **options})
        for method in methods.split()
    }


def _on(dataset, function, **options):
    return dataset, function, options


_BANDS = pd.DataFrame({"age": [0, 1, 2], "band": ["a", "a", "b"], "rate": [1, -2, 5]})
_VALUE = {"target": "sex", "validation": "validation.csv"}
_ITEMS = {"item": "item", "top": 3}

REQUESTS = {
    "query count": _query("COUNT(*) FROM {}"),
    "query means": _query("sex, AVG(age), SUM(x) FROM {} GROUP BY sex"),
    "query where": _query("AVG(age), VAR(y) FROM {} WHERE sex = 'F'", method="laplace"),
    "query gaussian": _query("ward, AVG(x), SUM(age) FROM {} GROUP BY ward", method="gaussian"),
    "query median": _query("MEDIAN(age), COUNT(*) FROM {}"),
    "query keys": _query("town, SUM(age), AVG(x) FROM {} GROUP BY town", delta=1e-7),
    "query expression": _query("SUM(age * 2), AVG(x) FROM {} GROUP BY age > 3"),
    "query join": _query("AVG(rate), SUM(x) FROM {} JOIN b USING (age)", tables={"b": _BANDS}),
    "query limits": _query(
        "item, COUNT(DISTINCT user), SUM(position) FROM {} GROUP BY item",
        "visits",
        max_groups=2,
        max_rows_per_group=1,
    ),
    "query error": _query("COUNT(*) FROM {}", error=5, epsilon=None),
    "bounds": _on("people", releases.bounds, columns=["age", "x"]),
    **_each(
        "histogram",
        "people",
        releases.histogram,
        "auto flat hierarchical efpa php structurefirst dawa filter mwem dpcube",
        by="age",
    ),
    "histogram ranges": _on("people", releases.histogram, by={"age": 4}, workload="ranges"),
    "histogram questions": _on(
        "people", releases.histogram, by=["age", "sex"], method="matrix", workload=[{"age": (0, 5)}]
    ),
    "histogram depth": _on("people", releases.histogram, by="age:q2", round_to=5, whole=True),
    "histogram text": _on("people", releases.histogram, by=["town", "day:week"], delta=1e-7),
    "histogram rho": _on("people", releases.histogram, by="x:4", epsilon=None, rho=0.1),
    **_each(
        "spatial",
        "people",
        releases.spatial,
        "auto kd kd-mean quadtree ug ag privtree",
        x="x",
        y="y",
        resolution=4,
    ),
    "spatial tidy": _on("people", releases.spatial, x="x", y="y", resolution=4, suppress_below=3),
    **_each("series", "people", releases.series, "auto laplace kalman tree", time="day"),
    "series dft": _on("people", releases.series, time="day", method="dft", coefficients=3),
    "series fast": _on("people", releases.series, time="day", method="fast", samples=3),
    "series sums": _on("visits", releases.series, time="position", by="item", per_step=1, end=3),
    **_each(
        "synthetic",
        "people",
        releases.synthetic,
        "auto independent privbayes copula mst aim pca",
        columns=["age", "sex", "ward"],
        rows=5,
    ),
    "synthetic hints": _on(
        "people",
        releases.synthetic,
        columns=["age", "sex", "x", "day", "town"],
        rows=5,
        marginals=[["age", "sex"]],
        target="sex",
        impossible=["age < 2 AND sex = 'M'"],
        delta=1e-7,
    ),
    **_each("graph", "friends", releases.graph, "auto dk dk1 spectral hrg privgraph"),
    "graph nodes": _on("members", releases.graph, max_degree=3),
    "graph triangles": _on("friends", releases.graph_statistic, statistic="triangles"),
    "graph eigenvalues": _on("friends", releases.graph_statistic, statistic="eigenvalues", top=2),
    "graph degrees": _on("members", releases.graph_statistic, statistic="degree-histogram"),
    **_each("itemsets", "visits", releases.patterns, "auto privbasis noisecut", **_ITEMS),
    **_each(
        "sequences",
        "visits",
        releases.patterns,
        "auto two-phase",
        kind="sequences",
        order="position",
        max_length=2,
        **_ITEMS,
    ),
    "subgraphs": _on("molecules", releases.patterns, kind="subgraphs", top=2),
    "places": _on("tracks", releases.patterns, kind="places", top=2, max_stays=2),
    **_each("value", "people", valuation.value, "auto knn loo", by="ward", **_VALUE),
    "value rows": _on("people", valuation.value, method="loo", **_VALUE),
}


def release(ledger, request, name):
    dataset, function, options = REQUESTS[request]
    result = function(open_dataset(ledger, dataset), **{"epsilon": 2, "name": name} | options)
    return getattr(result, "release", None) or result


def open_dataset(ledger, name):
    schema = dp.Schema.load(f"{name}.yaml")
    return ledger.register(name, pd.read_csv(f"{name}.csv"), schema, dp.Budget(1000, 1e-3))
