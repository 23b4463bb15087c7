"""What enters a journal's signatures survives a move, a rename and a new field."""

from collections import Counter
from dataclasses import dataclass

import pytest

from dprelease.metering import TRUSTED, Sensitivity, statistic
from dprelease.packing import digest
from dprelease.schema.columns import IntegerColumn
from tests.privacy.sources import modules_with


def test_no_two_trusted_functions_share_a_name():
    assert list(modules_with(r"^@(statistic|transform|derived|calibration)\b"))
    names = Counter(entry.name for entry in TRUSTED.values())
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    ("place", "given", "expected"),
    [
        ("dprelease.moved.edge_count", None, "dprelease.releases.graph.measures.edge_count"),
        ("dprelease.moved.renamed", "edge_count", "dprelease.releases.graph.measures.edge_count"),
        ("dprelease.moved.new", None, "new"),
        ("theirs.edge_count", None, "theirs.edge_count"),
    ],
)
def test_a_name_does_not_depend_on_the_module(place, given, expected):
    def function(records):
        return records

    function.__module__, function.__name__ = place.rsplit(".", 1)
    function.__qualname__ = function.__name__
    statistic(Sensitivity(l1=1), name=given)(function)
    assert TRUSTED.pop(place).name == expected


def test_a_later_field_of_a_dataclass_counts_only_when_it_is_set():
    @dataclass
    class Limits:
        later: str | None = None
        axes: int | None = None
        groups: int | None = None
        rows_per_group: int | None = None

    assert digest(Limits(None, 3, 1, 2)) == digest([1, 2, 3]) != digest(Limits("set", 3, 1, 2))


def test_a_later_field_of_a_column_counts_only_when_it_is_set():
    class Later(IntegerColumn):
        later: bool = False

    class Released:
        def __repr__(self):
            return (
                "IntegerColumn(name='', nullable=False, missing=(), description=None, "
                "from_data=None, source=None, prefix=None, lookup=None, min=0, max=9, "
                "type='integer')"
            )

    fields = {"type": "integer", "min": 0, "max": 9}
    assert digest(Later(**fields)) == digest(Released()) != digest(Later(**fields, later=True))
