import json

import pytest

from dprelease.errors import InputError, SchemaError
from dprelease.schema import Schema
from dprelease.schema.relations import UNIT_DOMAIN, relations

AGE = {"type": "integer", "min": 0, "max": 100}


def clinic(unit=None, **changes):
    tables = {
        "prescriptions": {
            "parent": {"table": "visits", "by": "visit_id"},
            "columns": {"drug": {"type": "text"}, "cost": {"type": "float"}},
        },
        "visits": {"key": "visit", "columns": {"day": AGE, "cost": AGE}},
        "patients": {"key": "patient", "columns": {"age": AGE}},
        "drugs": {"public": True},
    }
    for name, keys in changes.items():
        tables[name] = tables.get(name, {}) | keys
    return {"unit": unit or {"column": "patient"}, "tables": tables}


def test_every_private_table_reaches_the_unit_with_parents_first():
    links = Schema.from_dict(clinic()).links
    assert [(name, link.parent) for name, link in links.items()] == [
        ("patients", None),
        ("visits", "patients"),
        ("prescriptions", "visits"),
    ]


def test_a_table_has_its_ancestors_columns_and_keeps_its_own_names():
    flat = Schema.from_dict(clinic()).table("Prescriptions")
    assert list(flat.columns) == ["drug", "cost", "day", "visits_cost", "age"]
    assert flat.column("visits_cost").max == 100
    assert flat.constant == {"age"}


def test_a_childs_own_id_is_not_the_units_id():
    ident = {"id": {"type": "integer"}}
    visits = {"key": "id", "parent": {"table": "people", "by": "person"}, "columns": ident}
    fields = {"unit": {"column": "id"}, "tables": {"people": {"key": "id"}, "visits": visits}}
    schema = Schema.from_dict(fields)
    found = relations(schema)["visits"]
    assert (found.field("ID").domain, found.field("person").domain) == ("visits", UNIT_DOMAIN)
    assert schema.table("visits").constant == set()
    del visits["parent"]
    with pytest.raises(SchemaError, match="how one refers to the other"):
        Schema.from_dict(fields)


def test_a_schema_without_max_rows_gives_no_number_to_calibrate_noise_to():
    schema = Schema.from_dict({"unit": {"column": "who"}, "columns": {"age": AGE}})
    with pytest.raises(InputError, match="--max-rows"):
        _ = schema.max_rows
    assert schema.with_max_rows(3).max_rows == 3


def test_the_stored_form_keeps_every_order_though_its_keys_are_sorted():
    schema = Schema.from_dict(clinic())
    again = Schema.from_stored(json.loads(json.dumps(schema.to_stored(), sort_keys=True)))
    assert relations(again) == relations(schema)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (clinic(prescriptions={"key": "p"}, visits={"parent": "prescriptions"}), "cycle"),
        (clinic(visits={"parent": "visits"}), "cycle"),
        (clinic(visits={"parent": "doctors"}), "'doctors' is not one of"),
        (clinic(visits={"parent": "drugs"}), "leads to no unit"),
        (clinic(drugs={"parent": "visits"}), "are not public"),
        (clinic(visits={"key": None}), "give 'visits' a `key`"),
        (clinic(visits={"key": ["a", "b"]}), "a key is one column"),
        (clinic(visits={"columns": {"x": AGE | {"mn": 1}}}), "tables.visits.columns.x.mn: is not"),
        (clinic("row"), "need `{column: NAME}`"),
        (clinic({"column": "patient", "per": "day", "time": "day"}), "`per` does not go"),
        (clinic({"column": "patient", "constant": ["age"]}), "constant already"),
        (clinic() | {"append_only": "day"}, "`append_only` does not go"),
        (clinic() | {"views": {"Visits": "SELECT 1"}}, "distinct"),
        (clinic(patients={"survey_weight": "w"}), "under `columns`"),
    ],
)
def test_a_mistake_is_named(fields, message):
    with pytest.raises(SchemaError, match=message):
        Schema.from_dict(fields)


def test_labels_are_words_for_a_column_and_its_values():
    sex = {"type": "category", "values": [1, 2], "label": "Sex", "labels": {1: "Male"}}
    schema = Schema.from_dict({"unit": "row", "columns": {"sex": sex}})
    column = Schema.from_dict(schema.to_dict()).column("sex")
    assert (column.title, column.shown(1), column.shown(2)) == ("Sex", "Male", "2")
    with pytest.raises(SchemaError, match="not one of the `values`"):
        Schema.from_dict({"unit": "row", "columns": {"sex": sex | {"labels": {3: "Other"}}}})
