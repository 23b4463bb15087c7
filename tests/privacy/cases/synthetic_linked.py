"""Linked synthesis. The neighbours differ by one unit, with its rows in every table."""

from functools import partial

from dprelease.releases.synthetic import synthetic
from tests.privacy.case import Case

SEX = {"type": "category", "values": ["F", "M"]}
DAY = {"type": "date", "min": "2024-01-01", "max": "2024-01-20"}
TABLES = {
    "homes": {"key": "home"},
    "people": {"key": "person", "columns": {"born": DAY}},
    "trips": {"parent": {"table": "people"}, "columns": {"day": DAY}},
}
VISITS = {"unit": {"column": "user"}, "columns": {"kind": SEX | {"nullable": True}}}

CASES = [
    Case(
        name="synthetic-linked/three-levels",
        schema={"unit": {"column": "home", "max_rows": 5}, "tables": TABLES},
        release=partial(synthetic, rows=5),
    ),
    Case(
        name="synthetic-linked/units",
        schema=VISITS,
        release=partial(synthetic, rows=5, units=True),
        where="kind IS NOT NULL",
        delta=1e-6,
    ),
]
