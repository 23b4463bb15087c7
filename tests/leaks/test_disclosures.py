"""What the guarantee does not cover is said where the curator sees it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases, valuation

SEX = "columns: {sex: {type: category, values: [f, m]}}\n"


def test_a_weight_is_explained_at_registration_and_shown_after(cli, ledger):
    Path("acs.csv").write_text("sex,PWGTP\nf,41\nm,212\n")
    Path("acs.yaml").write_text(f"unit: row\nweight: PWGTP\n{SEX}")
    said = cli("init", "acs", "acs.csv", "--schema", "acs.yaml", "--epsilon", 1).err
    assert "survey_weight: PWGTP" in said
    release = releases.histogram(ledger.dataset("acs"), ["sex"], epsilon=1)
    assert release.record["weight"] == "PWGTP"
    assert "PWGTP" in release.summary()
    assert "PWGTP" in cli("audit", "--html", "a.html", "--json").out
    assert 'data-hazard="weight"' in Path("a.html").read_text()


def test_randomize_charges_a_copy_and_says_that_it_adds_to_the_budget(cli):
    Path("a.csv").write_text("sex\nf\nm\nm\n")
    Path("copy.csv").write_text("sex\nm\nm\nf\n")
    Path("a.yaml").write_text(f"unit: row\n{SEX}")
    cli("init", "a", "a.csv", "--schema", "a.yaml", "--epsilon", 1)
    terms = "--epsilon", 1, "--out", "reports.csv"
    assert "Give their name, a," in cli("randomize", "copy.csv", "--schema", "a.yaml", *terms).err
    assert not Path("reports.csv").exists()
    assert "on top of" in cli("randomize", "a", *terms).err


def test_values_by_row_say_what_they_give_away(ledger):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.random(200), "y": random.integers(2, size=200)})
    columns = {"x": {"type": "float"}, "y": {"type": "integer", "min": 0, "max": 1}}
    data = ledger.register("d", rows[:100], dp.Schema(unit="row", columns=columns), dp.Budget(1))
    asked = {"target": "y", "validation": rows[100:], "epsilon": 0.1, "name": "v"}
    for more in ({}, {"owner_rows": rows[:2]}):
        assert "give back that row" in valuation.value(data, **asked, **more).summary()
    assert "work out that row" in ledger.show("v").record["notes"][0]


def test_an_unlisted_value_is_not_simply_to_be_listed(ledger):
    schema = dp.Schema(unit="row", columns={"sex": {"type": "category", "values": ["f"]}})
    with pytest.raises(dp.InputError, match="which are published"):
        ledger.register("d", pd.DataFrame({"sex": ["x"]}), schema, dp.Budget(1))
