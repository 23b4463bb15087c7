"""No importer drops a setting without saying so."""

import json

import pytest

from dprelease.schema import Schema
from tests.importing.results import columns, noted

FIELDS = {"fields": [{"name": "x", "type": "boolean"}]}
COLUMNS = {"columns": [{"name": "x", "datatype": "boolean"}]}


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        (
            {
                "schema": FIELDS | {"uniqueKeys": [["x"]]},
                "encoding": "latin-1",
                "dialect": {"quoteChar": "'", "commentChar": "#", "headerRows": [1, 2], "new": 1},
            },
            ["encoding", "quoteChar", "commentChar", "headerRows", "new", "uniqueKeys"],
        ),
        (
            {"fields": [{"name": "x", "format": "email", "constraints": {"pattern": "a"}}]},
            ["format", "pattern"],
        ),
        (
            {
                "tableSchema": {"columns": [{"name": "x", "datatype": {"length": 2}}]},
                "dialect": {"commentPrefix": "#", "headerRowCount": 2, "encoding": "utf-16"},
                "transformations": [],
            },
            ["commentPrefix", "headerRowCount", "encoding", "length", "transformations"],
        ),
        ({"rows": 1, "new": 1, "columns": {"x": {"type": "int", "precision": 8}}}, ["precision"]),
    ],
)
def test_what_is_dropped_is_named(imported, source, keys):
    result = imported(source, unit="row")
    assert [key for key in keys if not noted(result, repr(key), "not imported")] == []


@pytest.mark.parametrize("source", [{"schema": FIELDS}, {"tableSchema": COLUMNS, "dc:title": "T"}])
def test_the_usual_settings_need_no_note(imported, source):
    usual = {"quoteChar": '"', "doubleQuote": True, "lineTerminator": "\r\n", "encoding": "UTF-8"}
    assert imported(source | {"dialect": usual}, unit="row").notes == []
    unquoted = imported(source | {"dialect": {"quoteChar": None}}, unit="row")
    assert unquoted.schema.file.quotes == "none"


def test_labels_carry_over(imported):
    field = {"name": "x", "title": "Sex", "categories": [{"value": 1, "label": "Male"}, 2]}
    found = columns(imported({"fields": [field]}, unit="row"))["x"]
    assert (found["values"], found["label"], found["labels"]) == (["1", "2"], "Sex", {"1": "Male"})


def test_our_own_schema_in_json_may_escape_emoji(tmp_path):
    values = ["😀", "\\ud83d\\ude00"]
    fields = {"unit": "row", "columns": {"x": {"type": "category", "values": values}}}
    (tmp_path / "s.json").write_text(json.dumps(fields))
    assert list(Schema.load(tmp_path / "s.json").column("x").values) == values
