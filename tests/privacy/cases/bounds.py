"""Releases that bound each unit for themselves, past the schema's own limit."""

from functools import partial

from dprelease.releases.histogram import histogram
from tests.privacy.case import USER, Case

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 3},
    "sex": {"type": "category", "values": ["F", "M"]},
}


def bounded(max_rows, name, **schema):
    return Case(
        name=f"bounds/{name}",
        schema={"unit": USER, "columns": COLUMNS} | schema,
        release=partial(histogram, by="age", method="flat", max_rows=max_rows),
        where="sex = 'F'",
    )


CASES = [
    bounded("auto", "auto"),
    bounded("auto", "auto-weighted", weight="weight"),
    bounded(4, "given", weight="weight"),
    bounded(2, "given-first", unit=USER | {"first_by": "age"}),
]
