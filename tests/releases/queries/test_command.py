"""`dprelease query` and `dprelease bounds`."""

import json
from pathlib import Path

import pandas as pd
import pytest

import dprelease as dp

SCHEMA = """
unit: row
columns:
  shop: {type: integer, min: 1, max: 3}
  paid: {type: float}
  area: {type: category, values: [AB, CD], from: postcode, prefix: 2}
"""
JOINED = "SELECT region, COUNT(*) FROM my-sales JOIN shops USING (shop) GROUP BY region"


@pytest.fixture(autouse=True)
def sales(cli):
    Path("sales.csv").write_text("shop,paid,postcode\n" + "1,7,AB1\n2,30,CD2\n2,40,CD3\n" * 20)
    Path("shops.csv").write_text("Shop;Region\n1;North\n2;South\n3;South\n")
    Path("sales.yaml").write_text(SCHEMA)
    cli("init", "my-sales", "sales.csv", "--schema", "sales.yaml", "--epsilon", 1000)


def test_a_join_is_printed_drawn_and_replayed_by_name(cli):
    ask = ("query", "my-sales", JOINED, "--table", "shops.csv", "--epsilon", 100, "--name", "q")
    first = cli(*ask, "--plot", "q.png")
    assert first.out == "region,count,count_low,count_high\nNorth,20,20,20\nSouth,40,40,40\n"
    assert Path("q.png").exists()
    assert cli(*ask).out == first.out == cli("show", "q").out
    Path("shops.csv").write_text("shop,region\n1,South\n")
    assert cli(*ask).status == 2
    assert json.loads(cli("budget", "my-sales", "--json").out)["spent"]["epsilon"] == 100


def test_a_derived_column_is_a_key_like_any_other(cli):
    sql = "SELECT area, COUNT(*) FROM my-sales GROUP BY area"
    done = cli("query", "my-sales", sql, "--epsilon", 100, "--where", "paid < 35")
    assert done.out.splitlines()[1:] == ["AB,20,20,20", "CD,20,20,20"]


def test_a_dry_run_finds_the_epsilon_for_an_error(cli):
    sql = "SELECT COUNT(*) FROM my-sales"
    done = cli("query", "my-sales", sql, "--error", "count=30", "--dry-run")
    assert "epsilon 0.098" in done.out
    assert "count 30" in done.out


def test_the_data_sets_own_file_is_not_a_public_table(cli):
    done = cli("query", "my-sales", JOINED, "--table", "shops=sales.csv", "--epsilon", 1)
    assert done.status == 2
    assert "not public" in done.err


def test_bounds_are_found_for_a_column_that_has_none(cli):
    assert cli("bounds", "my-sales", "paid", "--epsilon", 50).out == "column,min,max\npaid,5,50\n"


def test_the_audit_verifies_a_stream_and_does_not_call_it_unfinished(cli, ledger):
    dp.releases.sparse_vector(ledger.dataset("my-sales"), epsilon=1).above("shop = 1", 5)
    assert json.loads(cli("audit", "--json").out)[-1]["status"] == "session"
    assert cli("audit", "--verify").status == 0
    assert cli("audit", "--html", "audit.html", "--csv", "audit.csv").status == 0


def test_a_plot_shows_the_schemas_words_through_joins_and_aliases(tmp_path):
    sex = {"type": "integer", "min": 0, "max": 1, "label": "Sex", "labels": {0: "Men", 1: "Women"}}
    tables = {"people": {"key": "id", "columns": {"sex": sex}}, "visits": {"key": "visit"}}
    views = {"seen": "SELECT id, sex FROM visits JOIN people USING (id)"}
    schema = dp.Schema(unit={"column": "id"}, tables=tables, views=views)
    rows = pd.DataFrame({"id": range(4), "visit": range(4), "sex": [0, 1] * 2})
    frames = {"people": rows[["id", "sex"]], "visits": rows[["id", "visit"]]}
    data = dp.Ledger(tmp_path / "l.db").register("clinic", frames, schema, dp.Budget(9))

    def words(data, key, rows):
        sql = f"SELECT {key}, COUNT(*) FROM {rows} GROUP BY 1"
        (panel,) = dp.releases.query(data, sql, epsilon=1).plot().axes
        return [panel.get_xlabel(), *(label.get_text() for label in panel.get_xticklabels())]

    assert words(data, "p.sex AS s", "visits JOIN people p USING (id)") == ["Sex", "Men", "Women"]
    assert words(data.table("seen"), "sex", "seen") == ["Sex", "Men", "Women"]
    assert words(data, "1 - sex AS sex", "people") == ["sex", "0", "1"]
