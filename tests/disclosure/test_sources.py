import json

import pandas as pd
import pytest

import dprelease as dp
from dprelease import disclosure

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 100, "nullable": True},
    "day": {"type": "date", "min": "2024-01-01", "max": "2024-12-31"},
    "ward": {"type": "category", "values": [1, 2, 3]},
}
ROWS = pd.DataFrame(
    {
        "age": [31, 32, 77, None],
        "day": ["2024-05-01", "2024-05-02", "2024-06-01", "2024-06-09"],
        "ward": [1, 3, 2, 2],
        "n": [5, 1, 0, 2],
    }
)
GAPPY = {"age": pd.DataFrame([["31", "30s", "*"], ["32", "30s", "*"]])}


def register(ledger, data, **extra):
    schema = dp.Schema.from_dict({"unit": "row", "columns": COLUMNS, **extra})
    return ledger.register("stays", data, schema, dp.Budget(epsilon=1))


def notes(ledger):
    return [entry for entry in ledger.audit() if entry["kind"] == "note"]


def test_each_tool_is_noted_without_its_findings_and_spends_nothing(ledger):
    stays = register(ledger, ROWS)
    disclosure.risk(stays, ["age"], purpose="review")
    table = disclosure.anonymize(stays, ["day", "ward"], k=2).table
    disclosure.tradeoff(stays, "ward", size=2).export()
    assert set(table.itertuples(index=False)) == {
        ("[2024-05-01, 2024-05-02]", "1|3"),
        ("[2024-06-01, 2024-06-09]", "2"),
    }
    assert [
        note["activity"].removeprefix("Not differential privacy: ") for note in notes(ledger)
    ] == [
        "measured the risk in age",
        "made a table of day, ward with mondrian, to k = 2 on day, ward",
        "ranked, by how well naive-bayes predicts ward, subsets of age, day",
        "exported the exact values of age, day, ward, shuffled",
    ]
    assert notes(ledger)[0]["purpose"] == "review"
    assert "2024-05" not in json.dumps(ledger.audit())
    assert stays.remaining() == 1


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda rows: disclosure.risk(rows.where("age = 99"), ["age"]), "no rows"),
        (lambda rows: disclosure.anonymize(rows, ["age"], k=5), "more than the table has rows"),
        (lambda rows: disclosure.anonymize(rows, ["age"], l=4, sensitive=["ward"]), "fewer than"),
        (lambda rows: disclosure.anonymize(rows, ["age"], k=2, hierarchies=GAPPY), "such as '77'"),
        (lambda rows: disclosure.tradeoff(rows.where("ward = 2"), "ward", size=1), "two different"),
    ],
)
def test_a_refusal_that_tells_of_the_rows_is_noted(ledger, run, message):
    with pytest.raises(dp.InputError, match=message):
        run(register(ledger, ROWS))
    (note,) = notes(ledger)
    assert "error" not in note["activity"]


def test_a_refusal_of_large_weights_is_noted(ledger):
    stays = register(ledger, ROWS.assign(n=6_000_000), weight="n")
    with pytest.raises(dp.InputError, match="over 20,000,000 rows"):
        disclosure.risk(stays, ["age"])
    (note,) = notes(ledger)
    assert "error" not in note["activity"]


@pytest.mark.parametrize(
    "run",
    [
        lambda rows: disclosure.risk(rows, ["agee"]),
        lambda rows: disclosure.risk(rows, ["age"], categorical=["agee"]),
        lambda rows: disclosure.anonymize(rows, ["age"]),
        lambda rows: disclosure.anonymize(rows, ["day"], k=2, hierarchies=GAPPY),
        lambda rows: disclosure.tradeoff(rows, "ward", size=9),
    ],
)
def test_a_slip_in_the_request_leaves_no_note(ledger, run):
    with pytest.raises(dp.InputError):
        run(register(ledger, ROWS))
    assert notes(ledger) == []


def test_weights_and_selections_count(ledger):
    stays = register(ledger, ROWS, weight="n")
    assert disclosure.risk(stays, ["age"]).rows == 8
    assert disclosure.risk(stays.where("ward = 1"), ["age"]).k == 5
    with pytest.raises(dp.InputError, match="no rows"):
        disclosure.risk(stays.where("age = 99"), ["age"])


def test_units_of_several_rows_draw_a_warning(ledger):
    stays = register(ledger, ROWS, unit={"max_rows": 3})
    with pytest.warns(dp.PrivacyWarning, match="one person may fill a class"):
        disclosure.anonymize(stays, ["age"], k=2)


def test_a_registered_file_is_recognised_even_as_a_copy(ledger, tmp_path):
    for name, rows in {"stays": ROWS, "copy": ROWS, "other": ROWS[:2]}.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    register(ledger, tmp_path / "stays.csv")
    counts = []
    for name in ("stays", "copy", "other"):
        disclosure.risk(tmp_path / f"{name}.csv", ["age"], ledger=ledger)
        counts.append(len(notes(ledger)))
    assert counts == [1, 2, 2]
