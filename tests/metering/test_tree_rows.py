from collections import Counter
from random import Random

import pytest

from dprelease import engines
from dprelease.engines.tree import Pick
from dprelease.errors import MeterError
from dprelease.metering import Rows
from dprelease.metering.row_bound import WholeUnitRows
from dprelease.metering.secret import reveal
from dprelease.metering.tree_rows import TreeRows
from dprelease.predicate import Predicate, parse_predicate
from dprelease.schema import IntegerColumn, Schema
from tests.privacy.neighbours import frame, linked_unit

DIGIT = {"type": "integer", "min": 0, "max": 9}
SCHEMA = Schema(
    unit={"column": "home"},
    tables={
        "people": {"key": "person", "columns": {"age": DIGIT}},
        "trips": {"parent": "people", "columns": {"km": DIGIT}},
    },
)
SOURCES = [(2, "km", False), (2, "km", True), (1, "age", False), (1, 2, False), (0, 1, False)]
PICKS = [Pick(IntegerColumn(name=f"p{at}", **DIGIT), *source) for at, source in enumerate(SOURCES)]


def tree_of(rows, limit=None):
    engine = engines.load(frame(SCHEMA, rows), SCHEMA)
    return TreeRows(WholeUnitRows(engine, SCHEMA, Predicate.ALWAYS), limit)


def relatives(tree, max_rows, node=2, picks=PICKS):
    table = reveal(tree.relatives(node, picks, max_rows).table([p.column.name for p in picks]))
    return Counter(zip(*(values.tolist() for values in table.columns.values()), strict=True))


@pytest.mark.parametrize("limit", [None, 4])
def test_a_large_unit_adds_at_most_max_rows_and_changes_no_other(limit):
    random = Random(0)
    others = [row for unit in "1357" for row in linked_unit(SCHEMA, unit, random)]
    large = linked_unit(SCHEMA, "4", random, children=[12])
    smaller, larger = (
        tree_of(others, limit),
        tree_of(random.sample(others + large, len(others + large)), limit),
    )
    before, after = relatives(smaller, 3), relatives(larger, 3)
    assert before.total() > 3
    assert not before - after
    assert (after - before).total() == 3
    assert reveal(larger.units()) - reveal(smaller.units()) == 1
    sizes = [reveal(tree.most_children(2)).counts.sum() for tree in (smaller, larger)]
    assert sizes[1] - sizes[0] == 1


def test_one_tables_unit_is_bounded_after_the_filter():
    unit = {"column": "home", "max_rows": 2, "constant": ["age"]}
    schema = Schema(unit=unit, columns={"age": DIGIT, "km": DIGIT})
    sources = [(1, "km", False), (1, "km", True), (0, "age", False), (0, 1, False)]
    picks = [Pick(pick.column, *source) for pick, source in zip(PICKS, sources, strict=False)]
    rows = [{"home": home, "age": home, "km": km // 2} for home in (3, 1, 2) for km in range(14)]
    found = []
    for some in (rows[:28], rows):
        engine = engines.load(frame(schema, some), schema)
        tree = TreeRows(WholeUnitRows(engine, schema, parse_predicate("km > 2", schema)), None)
        found.append(relatives(tree, 3, 1, picks))
    assert not found[0] - found[1]
    added = list((found[1] - found[0]).elements())
    assert [(min(row[:2]) > 2, *row[2:]) for row in added] == [(True, 2, 8)] * 3


def test_each_row_has_its_ancestors_a_sibling_and_their_sizes():
    people = [
        {"home": "h", "person": name, "age": age}
        for name, age in zip("abc", (7, 8, 9), strict=True)
    ]
    trips = [{"person": name, "km": km} for name, km in (("a", 1), ("a", 2), ("b", 5))]
    rows = [r | {"in table": "people"} for r in people] + [r | {"in table": "trips"} for r in trips]
    assert set(relatives(tree_of(rows), 9)) == {(1, 2, 7, 2, 3), (2, 1, 7, 2, 3), (5, 5, 8, 1, 3)}


def test_rows_that_were_not_paid_for_by_whole_units_are_refused():
    with pytest.raises(MeterError, match="whole units"):
        TreeRows(Rows(None, SCHEMA, Predicate.ALWAYS), None)
