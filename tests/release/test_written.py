"""Labels survive in every file that we write, and none breaks a file or steers a terminal."""

import io
import json
import subprocess
import sys
import zipfile
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.escape import unescape

import dprelease as dp
from dprelease import formats, releases
from dprelease.release import Output, Procedure
from dprelease.release.captions import plain_text

AWKWARD = ["a\x1b[2J", "a\x01[2J", "b\uffff", "c\rd", "_x0041_", "東京"]
AUTUMN = pd.date_range("2024-10-27 01:00", periods=4, freq="h", tz="Europe/Berlin")


def cells(values):
    book = openpyxl.load_workbook(io.BytesIO(formats.to_excel(pd.DataFrame({"key": values}))))
    return [row[0] for row in book.active.iter_rows(min_row=2, values_only=True)]


def register(ledger, rows, **columns):
    schema = dp.Schema(unit="row", columns=columns)
    return ledger.register("set", pd.DataFrame(rows), schema, dp.Budget(9))


def stored(data, table):
    procedure = Procedure(
        result=dp.Release, method="m", parameters={}, columns=list(table),
        run=lambda meter, rows: Output(table),
    )  # fmt: skip
    return data.release(procedure, epsilon=1)


@pytest.fixture
def awkward(ledger):
    column = {"type": "category", "values": AWKWARD, "label": "k\x1b"}
    return register(ledger, {"kind": AWKWARD}, kind=column)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([7, 10**17 + 1], ["7", "100000000000000001"]),
        (pd.array([-(10**17) - 1, None, 1], "Int64"), ["-100000000000000001", None, "1"]),
        (pd.Categorical([10**17 + 1]), ["100000000000000001"]),
        ([Decimal("0.1234567890123456789")], ["0.1234567890123456789"]),
        ([7, 10**15 - 1], [7, 10**15 - 1]),
        ([1.5, np.inf, -np.inf], [1.5, "inf", "-inf"]),
        (AUTUMN[1:3], ["2024-10-27 02:00:00+02:00", "2024-10-27 02:00:00+01:00"]),
        (AUTUMN[:1], [pd.Timestamp("2024-10-27 01:00")]),
        (pd.to_datetime(["1850-01-02"]), ["1850-01-02 00:00:00"]),
    ],
)
def test_a_workbook_has_as_text_what_a_spreadsheet_would_alter(values, expected):
    assert cells(values) == expected


def test_a_workbook_keeps_control_characters_in_excels_own_escapes():
    assert list(map(unescape, cells(AWKWARD))) == AWKWARD


def test_a_text_too_long_for_a_cell_is_refused_and_not_cut():
    with pytest.raises(dp.InputError, match="32,767"):
        cells(["x" * 40_000])


def test_captions_tell_apart_what_differs():
    seconds = pd.to_datetime(["2024-01-01 00:00:00", "2024-01-01 00:00:30"])
    texts = list(map(plain_text, [*AUTUMN, *seconds, 1e13 + 1, 1e13 + 2]))
    assert len(set(texts)) == len(texts)
    assert texts[:2] == ["2024-10-27 01:00", "2024-10-27 02:00 +0200"]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_no_label_breaks_a_file(awkward, ledger, tmp_path):
    counts = releases.histogram(awkward, "kind", epsilon=1, method="flat", purpose="\x1b\uffff")
    spec = {"title": "t\x1b\uffff", "tables": {"kinds": {"by": ["kind"]}}}
    for release in (counts, releases.tables(awkward, spec, epsilon=1)):
        release.plot(tmp_path / "plot.svg")
        ElementTree.parse(tmp_path / "plot.svg")
        release.save(tmp_path / "book.xlsx")
        with zipfile.ZipFile(tmp_path / "book.xlsx") as book:
            for part in book.namelist():
                ElementTree.fromstring(book.read(part))
        assert len(ledger.match(tmp_path / "book.xlsx")) == 1
        assert "\x1b" not in repr(release)


def test_a_workbook_of_awkward_values_is_traced_from_an_export(awkward, ledger, tmp_path):
    table = pd.DataFrame({"kind": AWKWARD, "high": [np.inf, 0.1 + 0.2, 2, 3, 4, 1e-7 / 3]})
    stored(awkward, table).save(tmp_path / "book.xlsx")
    assert len(ledger.evidence().match(tmp_path / "book.xlsx")) == 1


def test_a_workbook_of_the_first_version_still_matches(ledger, tmp_path):
    data = register(ledger, {"x": [1.0]}, x={"type": "float", "min": 0, "max": 1})
    table = pd.DataFrame({"mean": [0.1 + 0.2], "high": [np.inf]})
    stored(data, table)
    book = openpyxl.Workbook()
    book.active.append(list(table))
    book.active.append(table.iloc[0].tolist())
    book.save(tmp_path / "old.xlsx")
    assert len(ledger.match(tmp_path / "old.xlsx")) == 1


def test_a_terminal_gets_escapes_and_a_pipe_the_exact_labels(awkward, cli, monkeypatch):
    releases.histogram(awkward, "kind", epsilon=1, method="flat", name="kinds")
    assert AWKWARD[0] in cli("show", "kinds").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli("show", "kinds").out
    assert "\x1b" not in shown
    assert r"a\x1b[2J" in shown


def test_output_in_a_narrow_encoding_is_escaped(awkward, ledger, tmp_path, monkeypatch):
    ledger.record_exact("set", "東京")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    command = [sys.executable, "-m", "dprelease", "audit", "--ledger", tmp_path / "dprelease.db"]
    assert rb"\u6771\u4eac" in subprocess.run(command, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("names", "most", "warned"),
    [(("lon", "lat"), 50, False), (("lat", "lon"), 50, True), (("east", "north"), 700_000, True)],
)
def test_geojson_that_is_not_in_degrees_draws_a_warning(ledger, cli, names, most, warned):
    column = {"type": "float", "min": 0, "max": most}
    data = register(ledger, dict.fromkeys(names, (1.0, 2.0)), **dict.fromkeys(names, column))
    releases.spatial(data, *names, resolution=4, epsilon=1, name="map")
    assert ("coordinate system" in cli("show", "map", "--out", "map.geojson").err) == warned
    assert json.loads(Path("map.geojson").read_text())["features"]
