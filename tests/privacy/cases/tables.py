"""Table sets: both kinds of noise, uneven hierarchies, `where`, constraints and survey weights."""

from functools import partial

from dprelease.releases.tables import METHODS, tables
from tests.privacy.case import USER, Case, table_cases

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 6},
    "sex": {"type": "category", "values": ["F", "M"]},
}
PLAIN = {"tables": {"both": {"by": ["age:0,3,6", "sex"]}, "sex": {"by": ["sex"]}}}
NESTED = {
    "tables": {
        "years": {"by": ["age"], "importance": 3},
        "groups": {"by": ["age:0,1,3,6", "sex"]},
        "older": {"by": ["sex"], "where": "age >= 3"},
    }
}


def cases(name, method, spec, delta):
    release = partial(tables, spec=spec, method=method)
    covers = METHODS, method
    return table_cases(
        f"tables/{name}", COLUMNS, release, where="sex = 'F'", covers=covers, delta=delta
    )


def weighted(method, weight, delta):
    columns = COLUMNS | {"stands_for": weight}
    rules = ["age < 3 AND sex = 'M'"]
    return Case(
        name=f"tables/{method}/survey",
        schema={
            "unit": USER,
            "columns": columns,
            "survey_weight": "stands_for",
            "impossible": rules,
        },
        release=partial(tables, spec=PLAIN, method=method),
        delta=delta,
    )


CASES = [
    cases("auto", "auto", PLAIN, 1e-6)[0],
    *cases("gaussian", "gaussian", NESTED, 1e-6),
    *cases("laplace", "laplace", NESTED, 0),
    weighted("gaussian", {"type": "integer", "min": 1, "max": 4}, 1e-6),
    weighted("laplace", {"type": "float", "min": 0, "max": 2.5}, 0),
]
