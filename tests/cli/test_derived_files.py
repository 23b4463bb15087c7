import sqlite3
from pathlib import Path

import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases

NUMBER = {"type": "integer", "min": 0, "max": 9}


@pytest.fixture(autouse=True)
def stored(ledger, cli):
    rows = pd.DataFrame({"x": [1, 2, 2, 7] * 30, "y": [0, 3, 4, 9] * 30})
    schema = dp.Schema.from_dict({"unit": "row", "columns": {"x": NUMBER, "y": NUMBER}})
    data = ledger.register("places", rows, schema, dp.Budget(epsilon=3))
    releases.histogram(data, ["x", "y:2"], epsilon=1, name="counts")
    Path("questions.csv").write_text("x,y\n1..3,\n,*\n")


@pytest.mark.parametrize(
    "command",
    [
        "tidy counts --whole --suppress-below 5 --out out.csv",
        "tidy counts --round-to 5 --suppress-below 5 --out out.xlsx",
        "sample counts --out out.parquet",
        "sample counts --rows 7 --out out.csv",
        "answer counts --by x --range y=0..4 --out out.csv",
        "answer counts --questions questions.csv --out out.csv",
    ],
)
def test_a_derived_file_matches_its_release_and_adds_no_entry(cli, ledger, command):
    step, *_, out = command.split()
    before = ledger.evidence().entries
    assert cli(*command.split()).status == 0
    Path(f"{out}.record.json").unlink()
    assert f"derived by `{step}` from entry 2 (counts)" in cli("audit", "--match", out).out
    assert ledger.evidence().entries == before


def test_a_recipe_vouches_only_for_what_it_makes(cli):
    with sqlite3.connect("dprelease.db") as database:
        database.execute("DROP TABLE dprelease_recipes")  # as in a ledger from before recipes
    assert cli("audit", "--match", "questions.csv").status == 4
    cli("sample", "counts", "--out", "rows.csv")
    assert cli("audit", "--match", "rows.csv").status == 0
    with sqlite3.connect("dprelease.db") as database:
        database.execute("""UPDATE dprelease_recipes SET recipe = '["sample", {"seed": 1}]'""")
    assert cli("audit", "--match", "rows.csv").status == 4
