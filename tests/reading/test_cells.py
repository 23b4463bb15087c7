"""Each cell is typed by the schema, by itself."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dprelease.engines import load
from dprelease.errors import InputError
from dprelease.reading import read_values
from dprelease.schema import Schema
from tests.reading.rows import read

INTEGER = {"type": "integer", "nullable": True}
FLOAT = {"type": "float", "nullable": True}
TIME = {"type": "datetime", "nullable": True}
DATE = {"type": "date", "nullable": True}
PARIS = {"timezone": "Europe/Paris"}


def one(cell, column, **more):
    return read(pd.DataFrame({"x": [cell], "other": 1}), {"x": column}, **more)[0][0]


def category(*values, **more):
    return {"type": "category", "values": values, **more}


# fmt: off
@pytest.mark.parametrize(("cell", "column", "value"), [
    ("30.0", INTEGER, 30), (30.0, INTEGER, 30), (" +7 ", INTEGER, 7), ("−3", INTEGER, -3),
    ("1,000", INTEGER, 1000), ("1.234.567", INTEGER, 1234567), ("1e3", INTEGER, 1000),
    ("12,34,567", INTEGER, 1234567), (True, INTEGER, 1), (Decimal("4.00"), INTEGER, 4),
    (str(2**60 + 1), INTEGER, 2**60 + 1), (f"{2**60 + 1}.0", INTEGER, 2**60 + 1),
    ("9" * 5000, INTEGER | {"max": 9}, 9), ("1e999999999", INTEGER | {"max": 9}, 9),
    (np.uint64(2**64 - 1), INTEGER | {"max": 9}, 9), (-np.inf, INTEGER | {"min": 0}, 0),
    ("1,5", FLOAT, 1.5), ("0,125", FLOAT, 0.125), ("1.234", FLOAT, 1.234), (".5", FLOAT, 0.5),
    ("1,234.5", FLOAT, 1234.5), ("1.234,5", FLOAT, 1234.5), ("1\u202f234,5", FLOAT, 1234.5),
    ("1'234.5", FLOAT, 1234.5), ("-$1,200.00", FLOAT, -1200), ("(12.50)", FLOAT, -12.5),
    ("１２．５", FLOAT, 12.5),
    ("12,50 €", FLOAT, 12.5), ("NaN", FLOAT, None), (np.nan, FLOAT, None), ("NA", INTEGER, None),
    ("inf", FLOAT | {"max": 5}, 5), ("-1e999", FLOAT | {"min": 0}, 0),
    ("?", FLOAT | {"missing": ["?"]}, None), (-99, INTEGER | {"missing": [-99]}, None),
    ("NA", category("NA", "FR"), "NA"), (" fr\xa0", category("NA", "FR"), "FR"),
    ("01234", category("1234", "01234", "x"), "01234"), ("e\u0301", category("É"), "É"),
    (1.0, category(0, 1), 1), ("1.0", category(0, 1), 1), (True, category(0, 1), 1),
    (True, category("false", "true"), "true"), (2.5, category("2.50", "x"), "2.50"),
    ("zz", category("a", other="rest"), "rest"), (None, category("a", nullable=True), None),
    ("NA", {"type": "text"}, "NA"), (" 007 ", {"type": "text"}, "007"),
    (7.0, {"type": "text"}, "7"),
], ids=lambda value: ascii(value)[:20])
def test_spellings(cell, column, value):
    assert one(cell, column) == value


@pytest.mark.parametrize(("cell", "column", "value"), [
    *((cell, DATE, "2024-03-25") for cell in (
        "2024-03-25", "2024/3/25", "20240325", 20240325, "25/03/2024", "3/25/2024", "25.03.2024",
        "25 Mar 2024", "March 25th, 2024", "Mon, 25-MAR-2024", "2024-03-25T00:30:00+09:00",
        date(2024, 3, 25), datetime(2024, 3, 25, 23), pd.Timestamp("2024-03-25", tz="Asia/Tokyo"),
    )),
    ("01.02.2024", DATE, "2024-02-01"), ("2024-03", DATE, "2024-03-01"),
    ("01/02/24", DATE | {"format": "%m/%d/%y"}, "2024-01-02"),
    ("45376.5", TIME | {"format": "excel"}, "2024-03-25 12:00"),
    (86400, TIME | {"format": "unix"}, "1970-01-02"),
    ("3/25/2024 12:05 AM", TIME, "2024-03-25 00:05"), ("25 Mar 2024 3pm", TIME, "2024-03-25 15:00"),
    ("2024-03-25 10:00:00.123456789", TIME, "2024-03-25 10:00:00.123456"),
    ("2024-03-25 10:00:00 UTC", TIME | PARIS, "2024-03-25 11:00+01:00"),
    ("Mon, 25 Mar 2024 10:00:00 -0530", TIME, "2024-03-25 15:30"),
    ("2024-07-01 12:00", TIME | PARIS, "2024-07-01 12:00+02:00"),
    (datetime(2024, 7, 1, 12), TIME | PARIS, "2024-07-01 12:00+02:00"),
    ("2024-10-27 02:30", TIME | PARIS, "2024-10-27 02:30+02:00"),  # happened twice
    ("2024-03-31 02:30", TIME | PARIS, "2024-03-31 03:30+02:00"),  # never happened
    ("2024-06-30 22:30Z", DATE | PARIS, "2024-07-01 00:00+02:00"),
    (pd.Timestamp("2024-06-30 22:30Z"), DATE | PARIS, "2024-07-01 00:00+02:00"),
    ("9999-12-31", DATE | PARIS | {"max": "2024-12-31"}, "2024-12-31 00:00+01:00"),
    ("0001-01-01", DATE | PARIS | {"min": "2024-01-01"}, "2024-01-01 00:00+01:00"),
    ("1969-12-31 23:00", DATE, "1969-12-31"),
], ids=lambda value: ascii(value)[:30])
def test_times(cell, column, value):
    assert one(cell, column).isoformat() == pd.Timestamp(value).isoformat()


@pytest.mark.parametrize(("cell", "column", "message"), [
    ("30.5", INTEGER, "type: float"), (30.5, INTEGER, "type: float"),
    ("0x10", INTEGER, "not a number"),
    ("1,234", FLOAT, "file.decimal"), ("1.000", INTEGER, "file.decimal"),
    ("5%", FLOAT, "percent: 100"),
    ("1,2,3", FLOAT, "not a number"), ("inf", FLOAT, "`min` and `max`"),
    (2**62, INTEGER, "too large"),
    ("nan", {"type": "float"}, "nullable: true"), ("", {"type": "text"}, "nullable: true"),
    ("01/02/2024", DATE, "day first or month first.*`format:`"), ("25/03/24", DATE, "`format:`"),
    ("2024-02-30", DATE, "not a date"), ("2024-03-25 10:00 EST", TIME, "not a date"),
    ("25/03/2024", DATE | {"format": "%m/%d/%Y"}, "does not fit"), (45376, DATE, "excel"),
    (1234, category("01234"), "other: LABEL"), ([1], INTEGER, "not a number"),
], ids=lambda value: ascii(value)[:20])
def test_refusals_give_the_place_and_the_way_out(cell, column, message):
    with pytest.raises(InputError, match=f"row 1, column 'x': .*{message}"):
        one(cell, column)
# fmt: on


def test_the_schema_settles_an_unclear_number():
    assert one("1,234", FLOAT, file={"decimal": ","}) == 1.234
    assert one("1,234", FLOAT, file={"decimal": "."}) == 1234
    assert one("1.234", FLOAT, file={"decimal": ","}) == 1234
    mixed = pd.DataFrame({"x": [1.234, "1,5"]})
    assert read(mixed, {"x": FLOAT}, file={"decimal": ","}) == [(1.234,), (1.5,)]


texts = st.one_of(
    st.text("0123456789.,-+e xinfa()/:T", max_size=8),
    st.floats().map(repr),
    st.datetimes().map(str),
    st.dates().map(str),
    st.sampled_from(["nan(1)", "+nan", "Infinity", "1_0", "1d5", "2024-01-01 24:00", "٣"]),
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(texts, st.sampled_from([INTEGER, FLOAT, TIME | PARIS, DATE]))
def test_no_row_changes_how_another_is_read(cell, spec):
    """The second cell of each pair needs the slow reader, and the first may not."""
    column = Schema.from_dict({"unit": "row", "columns": {"x": spec}}).column("x")
    awkward = "1 Jan 2024" if "date" in column.type else "1 000"

    def first(cells):
        try:
            values, null = read_values(pd.Series(cells), column)
        except InputError as error:
            return str(error)
        return None if null[0] else values[0]

    assert (
        first([cell])
        == first([cell, awkward])
        == first([cell, 1.0 if awkward == "1 000" else None])
    )


def test_derived_columns():
    columns = {
        "area": category("SW", "N1", other="rest", prefix=2, **{"from": "Post"}),
        "side": {
            "type": "text",
            "from": "post",
            "prefix": 1,
            "lookup": {"s": "south"},
            "nullable": True,
        },
        "year": {"type": "integer", "from": "day", "prefix": 4},
    }
    frame = pd.DataFrame({"post": ["sw1a 1aa", "E1"], "day": [date(2024, 1, 2), date(1999, 1, 2)]})
    assert read(frame, columns) == [("SW", "south", 2024), ("rest", None, 1999)]
    with pytest.raises(
        InputError, match="row 2, column 'post': 'E1' is not in the column's lookup"
    ):
        read(frame, {"side": columns["side"] | {"nullable": False}})


@pytest.mark.parametrize(
    ("weights", "message"),
    [([-1], "negative"), ([None], "empty"), ([1.5], "whole"), ([2**61] * 9, "add up to more")],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        read(pd.DataFrame({"x": 1, "n": weights}), {"x": INTEGER}, weight="n")


@pytest.mark.parametrize("ids", [[1, None], ["a", " "], pd.array([1, None], dtype="Int64")])
def test_a_row_needs_its_unit(ids):
    with pytest.raises(InputError, match=r"row 2, column 'id'.*belongs to no unit"):
        read(pd.DataFrame({"id": ids, "x": 1}), {"x": INTEGER}, {"column": "id", "max_rows": 1})


def test_findings_count_what_was_changed():
    columns = {"x": FLOAT | {"min": 1, "max": 2}, "c": category("a", other="z", nullable=True)}
    frame = pd.DataFrame({"x": [0, 1.5, None, np.inf], "c": ["a", "b", None, "z"]})
    found = load(frame, Schema.from_dict({"unit": "row", "columns": columns})).findings()
    assert (found.rows, found.clamped, found.unlisted) == (4, {"x": 2}, {"c": 1})
    assert found.empty == {"x": 1, "c": 1}
