"""Linked synthesis. The neighbours differ by one unit, with its rows in every table."""

from functools import partial

from dprelease.releases.synthetic import synthetic
from tests.privacy.case import Case

DAY = {"type": "date", "min": "2024-01-01", "max": "2024-01-20"}
TABLES = {
    "homes": {"key": "home"},
    "people": {"key": "person", "columns": {"born": DAY}},
    "trips": {"parent": {"table": "people"}, "columns": {"day": DAY}},
}

CASES = [
    Case(
        name="synthetic-linked/three-levels",
        schema={"unit": {"column": "home", "max_rows": 5}, "tables": TABLES},
        release=partial(synthetic, rows=5),
    ),
]
