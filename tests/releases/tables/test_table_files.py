import json

import openpyxl
import pandas as pd

import dprelease as dp

RELEASE = ["release", "tables", "people", "--spec", "spec.yaml", "--epsilon", 1, "--name", "set"]
NAMES = ["age_sex", "married", "nested", "pay", "method"]


def test_a_folder_has_a_file_for_each_table_and_the_same_again_is_free(folder, cli):
    assert cli(*RELEASE, "--out", "out/", "--plot", "set.png").status == 0
    assert {path.name for path in (folder / "out").iterdir()} == {
        *(f"{name}.csv" for name in NAMES),
        "record.json",
    }
    married = pd.read_csv("out/married.csv")
    assert list(married) == ["region", "status", "count", "estimate", "low", "high"]
    assert json.loads((folder / "out/record.json").read_text())["cost"]["epsilon"] == 1
    assert "Already paid" in cli(*RELEASE, "--out", "again").err
    assert cli("show", "set", "--out", "shown").status == 0
    for other in ("again", "shown"):
        assert pd.read_csv(f"{other}/married.csv").equals(married)
    assert cli("evaluate", "set", "--out", "private.html").status == 0


def test_the_workbook_has_labels_totals_margins_and_the_method(folder, cli):
    assert cli(*RELEASE, "--out", "book.xlsx").status == 0
    book, release = openpyxl.load_workbook("book.xlsx"), dp.Ledger("dprelease.db").show("set")
    assert book.sheetnames == ["Contents", *NAMES[:-1], "method (2)", "Method"]
    assert book["Contents"]["A5"].hyperlink.location == "'married'!A1"
    assert book["Contents"]["C5"].value == "records where age >= 7"
    head, first, *_, total = list(book["age_sex"].values)[4:-2]
    assert head == ("area", "Age in years", "Male", "=F", "Total", None, "Male", "=F", "Total")
    assert not any(c.data_type == "f" for sheet in book for row in sheet.rows for c in row)
    table = release["age_sex"]
    assert first[:5] == ("N1", "0 to 6", *table["count"][:2], table["count"][:2].sum())
    assert total[:5] == ("Total", None, *table.groupby("sex")["count"].sum(), table["count"].sum())
    assert first[2] + first[6] >= table["high"][0] - 0.5 > first[2]
    assert [row[:2] for row in book["nested"].values][5:-3] == [
        (area[0], area) for area in release.schema.column("area").values
    ]
    words = " ".join(str(row[1]) for row in book["Method"].values)
    assert all(part in words for part in ("epsilon 1", "one row", "not sampling error"))


def test_a_bad_place_to_write_is_refused_before_the_charge(folder, cli):
    (folder / "spec.yaml").write_text("tables: {people: [sex]}")
    for out, message in (
        (".", "is the data"),
        ("a/b", "no folder"),
        ("book.xls", "must be a folder"),
    ):
        refused = cli(*RELEASE, "--out", out)
        assert refused.status
        assert message in refused.err
    assert dp.Ledger("dprelease.db").dataset("people").remaining() == 10


def test_a_plan_step_finds_its_spec_and_known_totals(folder, cli, frame):
    (folder / "plans").mkdir()
    (folder / "plans/totals.csv").write_text('Region;Count\nn;"1 000"\nS;300\n;1500\n')
    spec = (folder / "spec.yaml").read_text() + "known: [totals.csv]\n"
    (folder / "plans/spec.yaml").write_text(spec)
    (folder / "plans/plan.yaml").write_text(
        "dataset: people\nsteps:\n  - {release: tables, spec: spec.yaml, epsilon: 1, out: out}\n"
    )
    finished = cli("run", "plans/plan.yaml")
    assert finished.status == 0, finished.err
    regions = pd.read_csv("plans/out/nested.csv").groupby("region")["count"].sum()
    assert regions.tolist() == [1000, 300, 200]
    record = json.loads((folder / "plans/out/record.json").read_text())
    assert record["public_inputs"][0]["file"] == "totals.csv"
    assert cli("audit", "--html", "audit.html").status == 0
    assert "Exact totals were published" in (folder / "audit.html").read_text()


def test_the_audit_matches_each_table_and_the_workbook_but_no_edit(folder, cli):
    cli(*RELEASE, "--out", "out")
    cli(*RELEASE, "--out", "book.xlsx")
    cli("audit", "--export", "export.json")
    found = cli("audit", "--from", "export.json", "--match", "out/married.csv")
    assert "married.csv of entry 2 (set), byte for byte" in found.out
    assert "(set)" in cli("audit", "--match", "book.xlsx").out
    book = openpyxl.load_workbook("book.xlsx")
    book["married"]["B6"] = book["married"]["B6"].value + 1
    book.save("edited.xlsx")
    assert cli("audit", "--match", "edited.xlsx").status == 4
