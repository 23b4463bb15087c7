import io
import json
from pathlib import Path

import pandas as pd
import pytest

import dprelease as dp

PEOPLE = """name,age,town,ill
Ann,21,Ayr,no
Bo,22,Oban,no
Cy,23,Ayr,no
Di,61,Bath,yes
Ed,62,Bath,yes
=Flo,63,Ayr,yes
"""
SCHEMA = {
    "unit": "row",
    "columns": {
        "age": {"type": "integer", "min": 0, "max": 100},
        "town": {"type": "category", "values": ["Ayr", "Oban", "Bath"]},
        "ill": {"type": "category", "values": ["no", "yes"]},
    },
}


@pytest.fixture
def run(cli):
    Path("people.csv").write_text(PEOPLE)

    def run(command, status=0):
        finished = cli(*command.split())
        assert finished.status == status, finished.err
        return finished

    return run


@pytest.fixture
def ledger(run, ledger):
    ledger.register("people", "people.csv", dp.Schema.from_dict(SCHEMA), dp.Budget(epsilon=1))
    return ledger


def table(text):
    return pd.read_csv(io.StringIO(text))


def test_advise_answers_in_words_with_a_plot_and_makes_no_ledger(run):
    out = run("advise --success 0.6 --error 10 --plot risk.svg").out
    assert out.startswith("Choose an epsilon from 0.2996 to 0.4054.")
    assert "risk allows 0.4054" in Path("risk.svg").read_text()
    assert not Path("dprelease.db").exists()


@pytest.mark.parametrize(
    ("options", "key", "value"),
    [
        ("--study-error 0.05 --funds 30000 --harm 12.5", "highest", 0.1152),
        (
            "--candidates 4 --posterior 0.333333 --sensitivity 2.833333 --spread 3",
            "highest",
            0.3829,
        ),
        ("--questionnaire form.yaml --posterior 0.6", "highest", 0.4055),
        ("--error 10 --queries 2", "lowest", 0.5991),
        ("--epsilon 1 --delta 1e-6", "advantage", 0.4621),
        ("--rho 0.006089 --delta 1e-6 --group 2", "epsilon", 1),
    ],
)
def test_advise_as_json(run, options, key, value):
    form = run("advise --blank-questionnaire").out
    Path("form.yaml").write_text(form.replace("answer: ,", "answer: full,"))
    assert json.loads(run(f"advise {options} --json").out)[key] == pytest.approx(value, abs=1e-4)


def test_risk_of_a_file_needs_no_ledger(run):
    result = run("risk people.csv --quasi town --sensitive ill")
    values = table(result.out).set_index("measure")["value"]
    assert values[["k", "unique_rows", "l", "t"]].tolist() == [1, 1, 1, 0.5]
    assert "NOT differential privacy" in result.err
    assert not Path("dprelease.db").exists()


def test_a_name_and_its_file_are_both_noted(run, ledger):
    assert "rows,,3" in run("risk people --quasi town --where age>30 --purpose check").out
    run("anonymize people.csv --quasi age,town --k 3")
    notes = [entry for entry in ledger.audit() if entry["kind"] == "note"]
    assert [note["purpose"] for note in notes] == ["check", None]
    assert ledger.budget("people")["spent"]["epsilon"] == 0


def test_anonymize_follows_a_hierarchy_and_keeps_text_as_text(run):
    Path("towns.csv").write_text("Ayr;North\nOban;North\nBath;South\n")
    command = "anonymize people.csv --quasi town --k 2 --keep name --hierarchy town=towns.csv"
    result = run(f"{command} --method incognito")
    towns = table(result.out).set_index("name")["town"]
    assert towns[["Ann", "Bo", "Di", "'=Flo"]].tolist() == ["North", "North", "South", "North"]
    assert "Information lost: 33.3%" in result.err
    run(f"{command} --out coarse.parquet")
    assert "=Flo" in pd.read_parquet("coarse.parquet")["name"].tolist()


def test_tradeoff_reads_arff_and_writes_every_output(run):
    header = "@attribute name string\n@attribute age real\n@attribute town {Ayr,Oban,Bath}\n"
    Path("p.arff").write_text(
        f"{header}@attribute ill {{no,yes}}\n@data\n{PEOPLE.split(maxsplit=1)[1]}"
    )
    run(
        "tradeoff p.arff --target ill --balance -1 --privacy-exception name --jobs 1 "
        "--learner tree --learner-option min_samples_leaf=1 --out ranks.csv "
        "--html ranks.html --export best.csv"
    )
    ranks = pd.read_csv("ranks.csv")
    assert (ranks["attributes"].tolist(), ranks["accuracy"][0]) == (["age", "town"], 1)
    assert list(pd.read_csv("best.csv")) == ["age", "ill"]
    assert "Which attributes predict ill?" in Path("ranks.html").read_text(encoding="utf-8")
    assert not Path("ranks.csv.checkpoint").exists()


def test_the_chosen_columns_feed_a_synthetic_release(run, ledger):
    columns = run("tradeoff people --target ill --size 1 --jobs 1 --print-columns").out
    assert columns == "age,ill\n"
    synthetic = run(f"release synthetic people --epsilon 1 --rows 5 --columns {columns}").out
    assert list(table(synthetic)) == ["age", "ill"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("advise --delta 1e-6", "Give a limit"),
        ("advise --prior 0.1", "--posterior goes together"),
        ("advise --funds 5", "--study-error, --funds and --harm"),
        ("advise --group 2", "either epsilon or rho"),
        ("risk persons --quasi age", "Registered: people"),
        ("risk people.csv --quasi age --where age>3", "needs a schema"),
        ("risk people.csv --quasi age --ledger typo.db", "no ledger"),
        ("anonymize people --quasi age --k 2 --out people.csv", "is the data of 'people'"),
        ("anonymize people --quasi age --k 2 --hierarchy ages.csv", "COL=FILE"),
        ("anonymize people --quasi age --k 2 --hierarchy age=ages.csv", "ages.csv"),
        ("tradeoff people --target ill --size 1 --html no/page.html", "no folder"),
    ],
)
def test_bad_input_changes_nothing(run, ledger, command, message):
    assert message in run(command, status=2).err
    assert len(ledger.audit()) == 1
    assert Path("people.csv").read_text() == PEOPLE
