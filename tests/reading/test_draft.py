import pandas as pd
import pytest

from dprelease.cli import main
from dprelease.engines import load
from dprelease.errors import SchemaError
from dprelease.reading import draft_schema
from dprelease.schema import Schema

FRAME = pd.DataFrame(
    {
        "id": ["a", "a", "b"],
        "age": ["17", "?", "93"],
        "cost": ["1,234", "2,5", ""],
        "zip": ["01234", "99501", "99501"],
        "say: #what": ["no", "~", "NO"],
        "day": ["01/02/2024", "25/03/2024", "02/02/2024"],
        "at": ["2024-01-05 10:00", "2024-01-06 11:00", "2024-01-07 12:00"],
        "blank": "",
    }
)


def drafted(tmp_path, source, **options):
    (tmp_path / "draft.yaml").write_text(draft_schema(source, **options), encoding="utf-8")
    return Schema.load(tmp_path / "draft.yaml")


def test_a_draft_reads_its_data_whole_and_is_marked(tmp_path):
    schema = drafted(tmp_path, FRAME, unit="ID", max_rows=2)
    assert schema.unconfirmed == list(FRAME.columns[1:])
    fields = schema.confirmed().to_dict()
    assert {column.pop("from_data") for column in fields["columns"].values()} == {"confirmed"}
    assert fields == {
        "unit": {"column": "id", "max_rows": 2},
        "file": {"decimal": ","},
        "columns": {
            "age": {"type": "integer", "min": 10, "max": 100, "missing": ["?"], "nullable": True},
            "cost": {"type": "float", "min": 1.2, "max": 2.5, "nullable": True},
            "zip": {"type": "category", "values": ["01234", "99501"]},
            "say: #what": {"type": "category", "values": ["no", "~"]},
            "day": {"type": "date", "min": "2024-02-01", "max": "2024-03-31", "format": "%d/%m/%Y"},
            "at": {"type": "datetime", "min": "2024-01-01", "max": "2024-01-31"},
            "blank": {"type": "text", "nullable": True},
        },
    }
    findings = load(FRAME, schema).findings()
    assert (findings.rows, findings.clamped) == (3, {})


def test_the_curator_must_choose_the_unit(tmp_path):
    with pytest.raises(SchemaError, match="must say what is protected"):
        drafted(tmp_path, FRAME)
    assert drafted(tmp_path, FRAME, unit="id").unit.max_rows is None


def test_what_the_data_leaves_unclear_is_left_to_the_curator(tmp_path):
    frame = pd.DataFrame({"day": ["01/02/2024"], "cost": ["1.000"], "n": ["2,5e1"]})
    assert "Day or month first?" in draft_schema(frame)
    assert drafted(tmp_path, frame, unit="row").column("day").format is None


def test_names_are_not_listed_and_extremes_fit(tmp_path):
    frame = pd.DataFrame({"name": [f"person {number}" for number in range(30)]})
    frame["wide"] = [-1.7976e308, 1.7976e308, 5e-324] * 10
    frame["big"] = [2**62 - 1, 0, 1] * 10
    schema = drafted(tmp_path, frame, unit="row")
    assert schema.column("name").type == "text"
    assert load(frame, schema).findings().clamped == {}


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv", index=False)
    assert main(["schema", "data.csv", "--unit", "row"]) == 0
    printed = capsys.readouterr().out
    command = ["schema", "data.csv", "--unit", "row", "--out", "s.yaml"]
    assert main(command) == 0
    assert main(command) == 2  # it may have been edited since
    assert (tmp_path / "s.yaml").read_text() == printed
    init = ["init", "d", "data.csv", "--schema", "s.yaml", "--epsilon", "1", "--ledger", "l.db"]
    assert main(init) == 2
    assert main([*init, "--confirm-public"]) == 0
