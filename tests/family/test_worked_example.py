"""The method and the family of docs/architecture.md work in every way that the page promises."""

import json
import re
import sys
from pathlib import Path

import pandas as pd
import pytest

import dprelease as dp
from dprelease.metering import TRUSTED
from dprelease.registry import FAMILIES
from dprelease.releases.histogram import METHODS

PAGE = Path(__file__).parents[2] / "docs/architecture.md"
BLOCK = re.compile(r'^```python(?: title="(.*?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 4},
    "sex": {"type": "category", "values": ["F", "M"]},
}


@pytest.fixture
def people(ledger, tmp_path, monkeypatch):
    """A data set, in a process that has the page's code. That is taken out again afterwards."""
    monkeypatch.syspath_prepend(tmp_path)
    tables = METHODS, FAMILIES, TRUSTED, sys.modules
    blocks = BLOCK.findall(PAGE.read_text(encoding="utf-8"))
    for name, code in blocks:
        if name:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(code)
    for name, code in blocks:
        if not name:
            exec(code, {})
    rows = pd.DataFrame({"age": [0, 1, 1, 4] * 100, "sex": list("FMMM") * 100})
    rows.to_csv(tmp_path / "people.csv", index=False)
    schema = dp.Schema(unit="row", columns=COLUMNS)
    yield ledger.register("people", tmp_path / "people.csv", schema, dp.Budget(5000))
    for table in tables:
        for key in [key for key in table if key.partition(".")[0] in ("pairs", "share", "shares")]:
            del table[key]


def test_the_method_runs_from_the_command_and_is_listed(people, cli):
    asked = ["--by", "age", "--method", "pairs", "--epsilon", 1000, "--out", "ages.csv"]
    assert cli("release", "histogram", "people", *asked).status == 0
    assert pd.read_csv("ages.csv")["count"].tolist() == [150, 150, 0, 0, 100]
    assert "each pair of neighbouring cells" in cli("methods", "histogram").out


def test_the_family_has_a_function_whose_names_are_held_to_its_options(people):
    from shares.request import share

    assert share(people, "SEX", "F", epsilon=1000, dry_run=True).record["fits"]
    assert share(people, "sex", "F", epsilon=1000, name="women").table["share"][0] == 0.25
    assert share(people, "SEX", "F", epsilon=1000, name="women").replayed
    with pytest.raises(dp.NameTaken):
        share(people, "sex", "M", epsilon=1000, name="women")
    assert people.remaining() == 4000


def test_the_family_has_a_command_a_plot_an_evaluation_and_an_audit(people, cli):
    asked = ["--column", "sex", "--value", "F", "--epsilon", 1000, "--name", "women"]
    assert cli("release", "share", "people", *asked, "--plot", "women.svg").out == "share\n0.25\n"
    assert Path("women.svg").stat().st_size
    assert cli("show", "women").out == "share\n0.25\n"
    assert json.loads(cli("evaluate", "women", "--json").out)["measures"] == {"error": 0}
    assert "ratio of two noisy counts" in cli("methods", "share").out
    assert cli("audit", "--html", "audit.html").status == 0
    assert "women" in Path("audit.html").read_text(encoding="utf-8")


def test_the_family_is_a_step_of_plans(people, ledger):
    step = {"release": "share", "column": "sex", "value": "M"}
    (release,) = dp.plans.run(ledger, {"dataset": "people", "epsilon": 1000, "steps": [step]})
    assert release.table["share"][0] == 0.75
