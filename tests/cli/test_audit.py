"""`audit`, `record` and `registry-entry`, as an auditor would use them."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import yaml

import dprelease as dp
from dprelease import releases
from tests.samples import people, register


@pytest.fixture
def ages(ledger):
    data = register(ledger)
    releases.histogram(data, "sex", epsilon=0.1)
    return releases.histogram(data, "age", epsilon=0.5, name="ages", purpose="=1+1 *yearly*")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_published_file_is_traced_to_its_entry(cli, ages, suffix):
    ages.save(f"ages.{suffix}")
    (found,) = json.loads(cli("audit", "--match", f"ages.{suffix}", "--json").out)
    assert found["number"] == ages.record["entry"]


def test_line_endings_do_not_stop_a_match_but_an_edit_does(cli, ages):
    ages.save("ages.csv")
    lines = Path("ages.csv").read_bytes().splitlines()
    Path("windows.csv").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(lines))
    assert "(ages), apart from line endings" in cli("audit", "--match", "windows.csv").out
    Path("short.csv").write_bytes(b"\n".join(lines[:-1]))
    finished = cli("audit", "--match", "short.csv")
    assert (finished.status, finished.out) == (4, "")
    assert "No entry produced" in finished.err


@pytest.mark.filterwarnings("ignore:GeoJSON")
def test_a_map_is_traced_too(cli, ledger):
    number = {"type": "float", "min": 0, "max": 100}
    schema = dp.Schema(unit="row", columns={"x": number, "y": number})
    points = pd.DataFrame({"x": people()["age"], "y": 3.5})
    data = ledger.register("points", points, schema, dp.Budget(1))
    releases.spatial(data, "x", "y", epsilon=1, name="map").save("map.geojson")
    assert "(map)" in cli("audit", "--match", "map.geojson").out


def test_an_export_is_enough_without_the_ledger(cli, ages):
    ages.save("ages.csv")
    head = cli("audit", "--export", "export.json").err.split()[-1]
    Path("dprelease.db").rename("elsewhere.db")
    assert cli("audit", "--verify", "export.json", "--head", head).status == 0
    assert "(ages)" in cli("audit", "--from", "export.json", "--match", "ages.csv").out
    assert cli("audit", "--from", "export.json", "--html", "page.html").status == 0
    assert head in Path("page.html").read_text(encoding="utf-8")


def test_an_older_export_fails_against_a_later_head(cli, ages):
    cli("audit", "--export", "old.json")
    cli("record", "people", "the total", "--exact")
    head = cli("audit", "--verify").err.split()[-1]
    assert cli("audit", "--from", "old.json", "--verify", "--head", head).status == 4


def test_the_spreadsheet_has_every_entry_and_no_formula(cli, ledger, ages):
    cli("audit", "--csv", "history.csv")
    sheet = pd.read_csv("history.csv", index_col="entry")
    assert len(sheet) == len(ledger.audit())
    row = sheet.loc[ages.record["entry"]]
    assert (row["epsilon"], row["purpose"]) == (0.5, "'=1+1 *yearly*")


@pytest.mark.parametrize("option", ["--html", "--csv", "--export"])
def test_no_report_is_written_over_the_ledger(cli, ages, option):
    assert cli("audit", option, "dprelease.db").status == 2
    assert cli("audit", "--verify").status == 0


def test_recording_charges_an_outside_release_but_not_an_exact_figure(cli, ledger, ages):
    assert cli("record", "people", "the total", "--exact").status == 0
    assert cli("record", "people", "a mean", "--epsilon", 0.3, "--tool", "OpenDP").status == 0
    assert cli("record", "people", "a median", "--epsilon", 0.3).status == 3
    assert cli("record", "people", "both", "--exact", "--epsilon", 0.1).status == 2
    assert cli("record", "people", "neither").status == 2
    assert ledger.budget("people")["remaining"]["epsilon"] == 0.1


def test_a_registry_entry_has_what_the_registry_requires(cli, ages):
    given = ["--curator", "A clinic", "--region", "Wales", "--published", "2025-03-01"]
    given += ["--sector", "healthcare", "--curator-type", "nonprofit"]
    entry = yaml.safe_load(cli("registry-entry", "ages", *given).out)
    deployment = entry.pop("deployment")
    assert entry == {"url_slug": "people-ages-a-clinic-2025"}
    assert {group: set(keys) for group, keys in deployment.items() if group != "basic"} == {
        "dp_variant": {"variant_name", "data_domain", "unprotected_quantities"},
        "privacy_loss": {
            "privacy_unit", "privacy_unit_details", "privacy_parameters",
            "privacy_parameters_details",
        },
        "deployment_model": {"model_name", "release_type", "data_source_type", "access_type"},
        "implementation": {
            "preprocessing_and_hyperparameter_tuning", "mechanisms", "composition",
            "additional_information",
        },
        "administrative": {"status", "registry_authors", "tier"},
    }  # fmt: skip
    assert deployment["basic"].pop("description").startswith("Histogram")
    assert deployment["basic"] == {
        "name": "people: ages",
        "data_curators": [{"data_curator_name": "A clinic", "data_curator_type": "Nonprofit"}],
        "intended_use": r"=1+1 \*yearly\*",
        "data_product_type": "Summary statistics",
        "data_product_region": "Wales",
        "publication_date": "2025-03-01",
        "data_product_sector": "Healthcare",
    }
    assert deployment["dp_variant"]["variant_name"] == "Pure DP"
    assert deployment["privacy_loss"]["privacy_parameters"] == {"epsilon": 0.5}
    assert deployment["administrative"]["registry_authors"] == ["A clinic"]


def test_a_registry_entry_says_that_it_drafted_the_curators_type(cli, ages):
    finished = cli("registry-entry", "ages", "--curator", "A clinic", "--region", "Wales")
    assert "data_curator_type: Industry" in finished.out
    assert "--curator-type" in finished.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing"], "no release"),
        (["2"], "intended use"),
        (["ages", "--sector", "Sport"], "sector"),
        (["ages", "--published", "01/02/2025"], "2024-12-31"),
    ],
)
def test_a_registry_entry_names_what_is_wrong(cli, ages, arguments, cause):
    finished = cli("registry-entry", *arguments, "--curator", "A clinic", "--region", "Wales")
    assert finished.status == 2
    assert cause in finished.err


def test_an_export_confirms_a_folder_of_published_files(cli, ledger, ages):
    spec = {"tables": {"both": {"by": ["age:5", "sex"]}, "total": {"by": []}}}
    tables = releases.tables(register(ledger), spec, epsilon=0.2)
    Path("out").mkdir()
    tables.save("out/book.xlsx")
    ages.save("out/ages.csv")
    cli("audit", "--export", "export.json")
    match = ("audit", "--from", "export.json", "--match")
    finished = cli(*match, "out")
    assert (finished.status, len(finished.out.splitlines())) == (0, 4)
    assert "in none of these files: entry 2." in finished.err
    assert cli("budget", "people", "--from", "export.json").out == cli("budget", "people").out

    for sheet, cell in (("both", "B6"), ("Method", "B4")):
        book = openpyxl.load_workbook("out/book.xlsx")
        book[sheet][cell] = 12345
        book.save("edited.xlsx")
        assert cli(*match, "edited.xlsx", "--match", "out/ages.csv").status == 4
    cheaper = ages.record | {"cost": ages.record["cost"] | {"epsilon": 0.01}}
    Path("out/ages.csv.record.json").write_text(json.dumps(cheaper))
    assert cli(*match, "out").status == 4
