"""Random nested queries on random schemas, replayed with one unit removed from every table.

`replay` checks that each vector before noise moves by no more than its charged bound, that neither
neighbour fails, and that nothing else in the output differs.
"""

import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import dprelease as dp
from dprelease import engines, releases
from dprelease.errors import InputError
from dprelease.sql import joins, steps
from dprelease.sql.terms import TRUE
from tests.privacy import random_sql
from tests.privacy.harness import CachedEngine
from tests.privacy.neighbours import frame
from tests.privacy.random_sql import PUBLIC, Queries, public_rows, random_neighbours, random_schema
from tests.privacy.replay import Leak, replay

pytestmark = pytest.mark.filterwarnings("ignore::dprelease.errors.PrivacyWarning")

SCHEMAS = 10
QUERIES = 5  # on each schema
OPTIONS = [
    {},
    {},
    {"method": "gaussian"},
    {"max_rows": 2},
    {"max_rows": "auto"},
    {"max_groups": 1, "max_rows_per_group": 2},
]


def replay_queries(seed, queries=QUERIES):
    """Counts the queries that were refused, that ran, and whose vectors moved."""
    random, found = Random(seed), Counter()
    schema = random_schema(random)
    both = random_neighbours(schema, random)
    pair = [CachedEngine(engines.load(frame(schema, rows), schema)) for rows in both]
    writer, tables = Queries(schema, random), None if schema.tables else PUBLIC
    with tempfile.TemporaryDirectory() as folder:
        budget, empty = dp.Budget(epsilon=1000, delta=1e-4), frame(schema, public_rows(schema))
        data = dp.Ledger(Path(folder) / "ledger.db").register("data", empty, schema, budget)
        for _ in range(queries):
            sql, options = writer.query(), random.choice(OPTIONS)
            terms = {"epsilon": random.choice([1, 100]), "delta": 1e-6, "dry_run": True}
            try:
                order = releases.query(data, sql, tables=tables, **options, **terms).order
                order.plan.rehearse(order.rows())
            except InputError:
                found["refused"] += 1
                continue
            try:
                reached = replay(order, *random.sample(pair, 2), seed).reached
            except Exception as error:
                error.add_note(f"Seed {seed}, with {options}: {sql}")
                raise
            found.update(ran=1, moved=any(reached.values()))
    return found


def search(examples):
    found = Counter()

    @settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    @given(st.integers(0, 2**32))
    def check(seed):
        found.update(replay_queries(seed))

    check()
    return found


def test_removing_a_unit_moves_no_vector_by_more_than_its_bound():
    found = search(SCHEMAS)
    assert found["moved"] >= SCHEMAS * QUERIES / 2, found


def test_a_planted_join_across_units_is_caught(monkeypatch):
    """The same search, where a join no longer equates the units and is never refused."""
    monkeypatch.setattr(steps, "same_unit", lambda one, other: TRUE)
    monkeypatch.setattr(joins, "check_tied", lambda scope, tests: None)
    monkeypatch.setattr(random_sql, "TIED", 0)
    with pytest.raises(Leak, match="moved by"):
        search(SCHEMAS)


def test_a_join_that_slips_past_the_refusals_still_keeps_units_apart(monkeypatch):
    monkeypatch.setattr(joins, "check_tied", lambda scope, tests: None)
    monkeypatch.setattr(random_sql, "TIED", 0)
    assert replay_queries(0)["moved"]
