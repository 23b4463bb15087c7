import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dprelease.documents import read_yaml
from dprelease.errors import InputError, SchemaError
from dprelease.schema import Schema

FULL = {
    "unit": {"column": "id", "max_rows": 3, "per": "week", "time": "day", "constant": ["sex"]},
    "columns": {
        "age": {"type": "integer", "min": 0, "max": 100, "missing": ["?"]},
        "cost": {"type": "float", "min": 0, "max": 1, "nullable": True, "decimals": 2},
        "sex": {"type": "category", "values": ["F", "M"], "other": "X"},
        "day": {"type": "date", "min": "2024-01-01", "max": "2024-12-31", "timezone": "Asia/Tokyo"},
        "area": {"type": "text", "from": "post", "prefix": 2, "lookup": {"a": "b"}},
        "at": {"type": "datetime", "format": "%d/%m/%Y"},
    },
    "weight": "n",
    "append_only": "day",
    "file": {"separator": ";", "decimal": ",", "header": ["id"]},
}
NODE = {"type": "integer", "min": 0, "max": 9}


def changed(path, value):
    fields = place = copy.deepcopy(FULL)
    *parents, key = path.split(".")
    for parent in parents:
        place = place[parent]
    place[key] = value
    return fields


def paths(mapping, prefix=""):
    for key, value in mapping.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from paths(value, f"{prefix}{key}.")


@pytest.fixture
def write(tmp_path):
    def write(text, name="schema.yaml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def test_yaml_arrives_as_it_was_typed_with_its_files(write):
    write("\ufeffA00\r\n\r\n B01 \r\n", "codes.txt")
    write("A00;gut\nB01;skin\n", "chapters.csv")
    schema = Schema.load(
        write("""
unit: Row
file: {separator: tab}
columns:
  no:   {type: Category, values: [no, NO1, 01234, 1.10, null, 12:30]}
  pay:  &money {type: integer, min: -1_000, max: 1e6}
  tax:  {<<: *money, nullable: yes}
  code: {type: category, values_file: codes.txt}
  part: {type: text, from: code, lookup_file: chapters.csv}
""")
    )
    assert schema.column("NO").labels == ("no", "NO1", "01234", "1.10", "null", "12:30")
    assert (schema.column("tax").low, schema.column("tax").high) == (-1000, 10**6)
    assert schema.column("code").labels == ("A00", "B01")
    assert schema.column("part").lookup == {"A00": "gut", "B01": "skin"}
    assert (schema.file.separator, schema.unit.kind) == ("\t", "row")
    assert Schema.from_dict(schema.to_dict()) == schema


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("unit", "person", "write `row`"),
        ("unit.max_rows", 0, "unit.max_rows"),
        ("unit.time", "age", "must be a datetime with bounds"),
        ("unit.constant", ["height"], "no column 'height'"),
        ("unit.first_by", "age", "keep their first rows by that column"),
        ("unit", {"edge": ["age", "cost"]}, "public node list"),
        ("append_only", "cost", "not nullable"),
        ("weight", "ID", "cannot be the unit's column"),
        ("columns.AGE", NODE, "distinct"),
        ("columns.age ", NODE, "distinct"),
        ("columns.age", "integer", "columns.age: describe it"),
        ("columns.age.type", "int", "must be one of integer, float"),
        ("columns.age.min", 101, "columns.age: min 101 is above max 100"),
        ("columns.age.maximum", 5, "columns.age.maximum: is not a known key"),
        ("columns.age.max", 2**62, "columns.age.max"),
        ("columns.cost.max", "inf", "finite"),
        ("columns.sex.values", ["F", " f"], "listed twice"),
        ("columns.day.max", "31/12/2024", "Write it as 2024-12-31"),
        ("columns.day.timezone", "../passwd", "not a time zone"),
        ("columns.at.format", "DD/MM/YYYY", "is not a format"),
        ("columns.at.format", "%Y%Y", "is not a format"),
        ("columns.area.lookup", {"a": "1", "A": "2"}, "lists a value twice"),
        ("file.separator", "::", "file.separator"),
        ("file.layout", "fimi", "each line is a unit"),
    ],
)
def test_mistakes_are_named(path, value, message):
    fields = changed(path, value)
    if path == "file.layout":
        fields["unit"] = "row"
    with pytest.raises(SchemaError, match=message):
        Schema.from_dict(fields)


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=4),
    st.sampled_from(["0001-01-01", "9999-12-31", "age", "day", "row", "1e99", "%", "date", "\0"]),
)
keys = st.sampled_from(["type", "values", "values_file", "lookup_file", "edge", "node", "name", 1])
junk = st.recursive(
    scalars, lambda x: st.lists(x, max_size=2) | st.dictionaries(keys, x), max_leaves=4
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(paths(FULL))), junk)
def test_any_edit_gives_a_usable_schema_or_a_clear_error(path, value):
    try:
        schema = Schema.from_dict(changed(path, value))
    except InputError:
        return
    assert Schema.from_dict(schema.to_dict()) == schema
    assert not schema.unit.bounded or schema.max_rows >= 1


def test_units():
    def unit(spec):
        schema = Schema.from_dict({"unit": spec, "columns": {"a": NODE, "b": NODE}})
        return schema.unit.kind, schema.max_rows

    assert unit({"max_rows": 4}) == ("group", 4)
    assert unit({"edge": ["a", "B"]}) == ("edge", 1)
    assert unit({"node": ["a", "b"]}) == ("node", 9)
    assert len(Schema.from_dict(FULL).period_edges) == 54
    with pytest.raises(InputError, match="weight, which cannot be queried"):
        Schema.from_dict(FULL).column("N")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "repeats"),
        ("- a", "`key: value`"),
        ("a: [", "not valid YAML"),
        ("a: &a [*a]", "not valid YAML"),
        ("? [a]\n: b", "not valid YAML"),
        ("a: " + "[" * 99, "past the limit"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)), "limit"),
        (
            "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "past the limit",
        ),
    ],
    ids=lambda value: ascii(value)[:14],
)
def test_unusable_yaml_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_yaml(write(text))


def test_an_oversized_document_is_refused(write, monkeypatch):
    monkeypatch.setattr("dprelease.documents.MAX_BYTES", 9)
    with pytest.raises(InputError, match="larger than the limit"):
        read_yaml(write("a: 0123456789"))
