"""Ordinary files that are easy to misread."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import dprelease as dp
from dprelease import disclosure, releases
from dprelease.engines import load
from dprelease.errors import InputError, PrivacyWarning
from dprelease.reading import draft_schema
from dprelease.reading.uncorrected import uncorrected
from tests.reading import awkward
from tests.reading.rows import read

NUMBER = {"type": "float", "min": 0, "max": 1, "nullable": True}
WHOLE = {"type": "integer", "min": 0, "max": 200, "nullable": True}
DAY = {"type": "date", "nullable": True}
LISTED = {"type": "category", "values": ["0.7", "AB", "ガ"], "other": "other", "nullable": True}


@pytest.mark.parametrize(
    ("cells", "column", "expected"),
    [
        (np.array([0.7], "f2"), NUMBER, [0.7]),
        (np.array([0.7], "f4"), LISTED, ["0.7"]),
        (["-99.0", "-9.9e+01", "−99", "99"], WHOLE | {"missing": [-99]}, [None, None, None, 99]),
        ([-99, 5], WHOLE | {"missing": ["-99.00"]}, [None, 5]),
        (["0", "00"], WHOLE | {"missing": ["00"]}, [0, None]),
        (["-99.0", "-099"], LISTED | {"missing": [-99]}, [None, "other"]),
        (["31.12.9999", "9999-12-31 00:00"], DAY | {"missing": ["9999-12-31"]}, [None, None]),
        (["Ａｂ", "ｶﾞ"], LISTED, ["AB", "ガ"]),
        (["St\xa0John’s"], LISTED | {"values": ["St John's"]}, ["St John's"]),
        (["1.0", "１"], LISTED | {"from": "x", "lookup": {"1": "AB"}}, ["AB", "AB"]),
        (["12.3%", "7 %"], NUMBER, [0.123, 0.07]),
        (["12.3%"], NUMBER | {"max": 100}, [12.3]),
        (["12%"], WHOLE, [12]),
        (pd.period_range("2020-04", periods=1, freq="Q"), DAY, [pd.Timestamp("2020-04-01")]),
        (pd.period_range("2020", periods=1, freq="Y"), DAY, [pd.Timestamp("2020-01-01")]),
        (pd.period_range("2020-04", periods=1, freq="M"), {"type": "text"}, ["2020-04"]),
    ],
)
def test_cells(tmp_path, cells, column, expected):
    frame = pd.DataFrame({"x": cells})
    frame.to_parquet(tmp_path / "x.parquet")
    for source in (frame, tmp_path / "x.parquet"):
        assert [cell for (cell,) in read(source, {"x": column})] == expected


def test_a_parquet_column_of_json_is_text(tmp_path):
    pq.write_table(pa.table({"x": pa.array(["[1]"], pa.json_())}), tmp_path / "x.parquet")
    assert read(tmp_path / "x.parquet", {"x": {"type": "text"}}) == [("[1]",)]


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Tokyo"])
@pytest.mark.parametrize("kind", ["date", "datetime"])
def test_the_ends_of_the_calendar_can_be_selected_and_binned(ledger, zone, kind):
    frame = pd.DataFrame({"x": ["0001-01-01", "9999-12-31", "9999-12-31 23:59:59"]})
    column = {"type": kind, "min": "0001-01-01", "max": "9999-12-31", "timezone": zone}
    data = ledger.register("t", frame, dp.Schema(unit="row", columns={"x": column}), dp.Budget(1e6))
    last = data.where("x >= '9999-12-31'")
    made = releases.histogram(last, by=["x:5000y"], epsilon=1e5, method="flat")
    assert made.table["count"].round().tolist() == [0, 2]
    if zone == "America/New_York":
        assert releases.synthetic(last, epsilon=1e5).table["x"].dt.year.max() == 9999


@pytest.mark.parametrize("slow", ["", '"1""",1\n'])
def test_check_says_what_became_of_rows_that_hold_nothing(tmp_path, slow):
    (tmp_path / "x.csv").write_text(f"y,x\n{slow}a,1\n\n,\n , \n")
    for nullable, rows, said in [(True, 3, "count as people"), (False, 1, "were left out")]:
        schema = dp.Schema(unit="row", columns={"x": WHOLE | {"nullable": nullable}})
        found = load(tmp_path / "x.csv", schema).findings()
        assert found.rows == rows + bool(slow)
        assert f"2 rows hold nothing, and {said}" in found.remarks[0]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("first", ["a", '"a""b"'])
def test_in_a_file_of_one_column_a_blank_line_is_a_row(tmp_path, first, ending):
    (tmp_path / "x.csv").write_text(f'x\n\n{first}\n \n""\nb\n\n', newline=ending)
    found = read(tmp_path / "x.csv", {"x": {"type": "text", "nullable": True}})
    assert [cell is None for (cell,) in found] == [True, False, True, True, False, True]


def book(path, rows, hidden=()):
    made = openpyxl.Workbook()
    for row in hidden:
        made.active.append(row)
    sheet = made.create_sheet("Shown")
    for row in rows:
        sheet.append(row)
    made.worksheets[0].sheet_state, made.active = "hidden", 1
    made.save(path)
    return path


def test_a_hidden_sheet_is_read_only_if_it_is_named(tmp_path):
    path = book(tmp_path / "b.xlsx", [["x"], [1]], hidden=[["x", "y"], [2, 2]])
    assert read(path, {"x": WHOLE}) == [(1,)]
    assert read(path, {"x": WHOLE}, file={"sheet": "Sheet"}) == [(2,)]
    with pytest.raises(InputError, match="hidden 'Sheet'"):
        read(path, {"y": WHOLE})


def test_a_draft_does_not_take_a_row_for_a_header_with_gaps(tmp_path):
    rows = [["Survey"], ["age", "sex"], *([30 + n, "F", "seen", "twice"] for n in range(5))]
    drafted = draft_schema(book(tmp_path / "b.xlsx", rows), unit="row")
    assert list(yaml.safe_load(drafted)["columns"]) == ["age", "sex"]
    rows[:2] = [["first", "last"], ["Ann", "Lee", "a note"], ["Bo", "Ng", "another"]]
    assert "Lee:" not in draft_schema(book(tmp_path / "b.xlsx", rows[:3]), unit="row")
    assert "look like the cells" in draft_schema(book(tmp_path / "b.xlsx", rows[3:]), unit="row")


@pytest.mark.parametrize(
    "changes",
    [
        {'t="n"': 's="99" t="n"'},
        {
            "schemas.openxmlformats.org/spreadsheetml/2006": "purl.oclc.org/ooxml/spreadsheetml",
            "schemas.openxmlformats.org/officeDocument/2006": "purl.oclc.org/ooxml/officeDocument",
        },
    ],
    ids=["a style past the table", "strict"],
)
def test_workbooks_of_other_programs(tmp_path, changes):
    usual = zipfile.ZipFile(book(tmp_path / "a.xlsx", [["x"], [7]]))
    with usual, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as changed:
        for name in usual.namelist():
            text = usual.read(name).decode()
            for old, new in changes.items():
                text = text.replace(old, new)
            changed.writestr(name, text)
    assert read(tmp_path / "b.xlsx", {"x": WHOLE}) == [(7,)]


def test_graphml_keeps_defaults_and_nested_graphs(tmp_path):
    (tmp_path / "g.graphml").write_text(
        """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="k" for="edge" attr.name="x" attr.type="int"><default>5</default></key>
        <graph edgedefault="undirected"><node id="2"/><node id="1"><graph>
          <edge source="3" target="4"><data key="k">6</data></edge></graph></node>
        <edge source="1" target="2"/></graph></graphml>"""
    )
    found = read(tmp_path / "g.graphml", dict.fromkeys(["source", "target", "x"], WHOLE))
    assert found == [(3, 4, 6), (1, 2, 5)]


@pytest.mark.parametrize("codes", [[f"1234567890123456789{n}" for n in range(4)], ["007", "7"]])
def test_codes_that_one_double_would_hold_stay_apart(codes):
    assert disclosure.risk(pd.DataFrame({"code": codes}), ["code"]).k == 1


def test_json_lines_are_read_one_by_one(tmp_path):
    path = tmp_path / "x.ndjson"
    path.write_text('{"y": 1}\n\n{"X": 30.000}\n{"x": "7", "y": {}}\n')
    assert read(path, {"x": WHOLE}) == [(None,), (30,), (7,)]
    with pytest.raises(InputError, match="no column 'z'"):
        read(path, {"z": WHOLE})
    path.write_text('{"x": 1}\n{"x": 2}\n[\n')
    with pytest.raises(InputError, match="line 3: this is not a whole JSON object"):
        read(path, {"x": WHOLE})


def test_parts_in_text_files(tmp_path, cli):
    folder = tmp_path / "my [data]"
    for year, text in [(1, "x\n5\n"), (2, "x\n6\n7\n")]:
        (folder / f"y={year}").mkdir(parents=True)
        (folder / f"y={year}" / "a.csv").write_text(text)
    for source in (folder, folder / "*", folder / "**" / "*.csv"):
        assert read(source, {"x": WHOLE, "y": WHOLE}) == [(5, 1), (6, 2), (7, 2)]

    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"unit": "row", "columns": {"x": WHOLE}}))
    assert cli("init", "t", "my [data]/*/*.csv", "--schema", "s.yaml", "--epsilon", 1).status == 0
    release = "release", "histogram", "t", "--by", "x", "--epsilon", 0.1, "--method", "flat"
    assert "a part of the data" in cli(*release, "--out", folder / "y=1" / "b.csv").err
    assert cli(*release).status == 0
    (folder / "y=2" / "b.csv").write_text("x\n8\nnine\n")
    assert "has changed" in cli(*release).err
    assert "b.csv, line 3, column 'x'" in cli("update", "t").err


def test_a_copy_of_a_part_is_neither_read_nor_passed_over(tmp_path):
    for name in ("a.parquet", "a.parquet.bak"):
        pq.write_table(pa.table({"x": [1]}), tmp_path / name)
    with pytest.raises(InputError, match="bak is Parquet under another name"):
        read(tmp_path, {"x": WHOLE})


@pytest.mark.parametrize("form", ["frame", "csv", "folder"])
def test_rows_that_were_misread_when_registered_stay_so_until_update(ledger, tmp_path, form):
    schema = dp.Schema(unit="row", columns={"x": NUMBER | {"missing": [-99]}})
    source = pd.DataFrame({"x": np.array([0.7, 0.7], "f4")})
    if form == "csv":
        source = tmp_path / "x.csv"
        source.write_text("x,y\n0.7,\n0.7,\n-99.0,\n,\n")
    if form == "folder":
        (tmp_path / "parts").mkdir()
        for name in ("a.parquet", "000000_0"):
            source[:1].to_parquet(tmp_path / "parts" / name)
        source = tmp_path / "parts"
    with uncorrected():
        data = ledger.register("t", source, schema, dp.Budget(9))
        before = data.private_rows()
    terms = {"by": ["x:2"], "epsilon": 1, "method": "flat", "name": "low"}
    first = releases.histogram(data.where("x < 0.7"), **terms)

    with pytest.warns(PrivacyWarning, match="earlier version misread"):
        data = ledger.register("t", source, schema, dp.Budget(9))
    assert releases.histogram(data.where("x < 0.7"), **terms).table.equals(first.table)
    if form != "frame":
        with pytest.warns(PrivacyWarning, match="earlier version misread"):
            assert ledger.dataset("t").private_rows().equals(before)
    assert ledger.update("t", source).private_rows()["x"].dropna().tolist() == [0.7, 0.7]


def test_binary_keys_that_were_merged_when_registered_still_open(ledger, tmp_path):
    pq.write_table(pa.table({"who": [b"\0\x80", b"\0\x81"], "x": [1, 1]}), tmp_path / "t.parquet")
    with uncorrected():
        merged = awkward.register(ledger, tmp_path / "t.parquet", awkward.KEYED_SCHEMA).check()
    with pytest.warns(PrivacyWarning, match="earlier version misread"):
        assert ledger.dataset("t").check().units == merged.units == 1
