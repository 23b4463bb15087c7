"""No output replaces data, a schema, a ledger or another input, and a refusal costs nothing."""

import os
import shlex
import stat
from pathlib import Path

import pandas as pd
import pytest

import dprelease as dp
from dprelease import files, plans, releases

SCHEMA = """\
unit: row
columns:
  x: {type: integer, min: 0, max: 3}
  y: {type: integer, min: 0, max: 3}
  zone: {type: category, values_file: zones.csv}
"""
PLAN = "dataset: one\nepsilon: 0.1\nsteps:\n- {release: histogram, by: [x], out: %s}\n"
HISTOGRAM = "release histogram one --by x --method flat --epsilon 0.1"
WRITERS = [
    "show h --out",
    "sample h --out",
    "tidy h --whole --out",
    "answer h --range x=1..2 --out",
    f"{HISTOGRAM} --out",
    "release spatial one --x x --y y --epsilon 0.1 --points",
    "query one 'SELECT COUNT(*) FROM one' --epsilon 0.1 --out",
    "randomize one --epsilon 0.1 --out",
    "risk one --quasi x --out",
    "audit --csv",
    "audit --from export.json --html",
    "registry-entry h --curator A --region B --out",
]


@pytest.fixture
def run(cli):
    """Each command starts as a new process would, knowing no file."""

    def run(command):
        files._known.clear()
        return cli(*shlex.split(command))

    Path("schema.yaml").write_text(SCHEMA)
    Path("zones.csv").write_text("a\nb\n")
    Path("one.csv").write_text("x,y,zone\n1,2,a\n3,0,b\n")
    Path("two.csv").write_text("x,y,zone\n0,0,b\n")
    for name in ("one", "two"):
        assert run(f"init {name} {name}.csv --schema schema.yaml --epsilon 9").status == 0
    assert run(f"{HISTOGRAM} --name h").status == 0
    assert run("audit --export export.json").status == 0
    return run


def contents():
    found = (path for path in Path().rglob("*") if path.is_file() and path.suffix != ".db")
    return {path: path.read_bytes() for path in found}, dp.Ledger().verify()


def assert_refused(run, command):
    before = contents()
    finished = run(command)
    assert finished.status == 2, command
    assert "left alone" in finished.err or "named twice" in finished.err, finished.err
    assert contents() == before


def test_no_command_replaces_any_data_set_or_its_schema_files(run):
    for writer in WRITERS:
        for target in ("one.csv", "two.csv", "zones.csv"):
            assert_refused(run, f"{writer} {target}")


def test_links_and_other_spellings_are_the_same_file(run):
    Path("sub").mkdir()
    Path("soft.csv").symlink_to("two.csv")
    Path("ledger.csv").symlink_to("dprelease.db")
    Path("sub/up").symlink_to("..")
    os.link("two.csv", "hard.csv")
    os.link("two.csv", "out.csv.record.json")
    for target in ("soft.csv", "hard.csv", "sub/../two.csv", "sub/up/two.csv", "out.csv"):
        assert_refused(run, f"{HISTOGRAM} --out {target}")
    assert run(f"{HISTOGRAM} --out ledger.csv").status == 2


def test_ledgers_schemas_and_plans_are_safe_though_unknown_to_this_ledger(run):
    dp.Ledger("other.db")
    Path("copy.yaml").write_text(SCHEMA)
    Path("plan.yaml").write_text(PLAN % "x.csv")
    os.mkfifo("pipe")
    for target in ("dprelease.db", "other.db", "schema.yaml", "copy.yaml", "plan.yaml", "pipe"):
        assert_refused(run, f"audit --export {target}")


def test_a_command_does_not_replace_what_it_reads_or_write_one_file_twice(run):
    Path("t.csv").write_text("zone,size\na,big\nb,small\n")
    Path("q.csv").write_text("x\n1..2\n")
    join = "query one 'SELECT COUNT(*) FROM one JOIN t USING (zone)' --table t.csv --epsilon 0.1"
    assert_refused(run, f"{join} --out t.csv")
    assert_refused(run, "answer h --questions q.csv --out q.csv")
    assert_refused(run, "risk t.csv --quasi zone --out t.csv")
    assert_refused(run, "audit --from export.json --csv export.json")
    assert_refused(run, "audit --csv a --html a")
    assert_refused(run, "release spatial one --x x --y y --epsilon 1 --points p.csv --out p.csv")
    assert run(join).status == 0
    assert_refused(run, "show h --out t.csv")


def test_an_output_can_be_written_again_even_after_serving_as_an_input(run):
    count = "query one 'SELECT zone, COUNT(*) AS n FROM one GROUP BY 1' --epsilon 0.1 --out t.csv"
    join = "query two 'SELECT COUNT(*) FROM two JOIN t USING (zone)' --table t.csv --epsilon 0.1"
    entry = "registry-entry h --curator A --region B --intended-use C --out entry.yaml"
    for command in (count, join, count, entry, entry, "audit --export export.json"):
        assert run(command).status == 0, command


def test_functions_and_plans_are_refused_too(run):
    before = contents()
    files._known.clear()
    with pytest.raises(dp.InputError, match="the data of 'two'"):
        dp.Ledger().show("h").save("two.csv")
    with pytest.raises(dp.InputError, match="the data of 'one'"):
        dp.Ledger().evidence().save("one.csv")
    step = {"release": "histogram", "by": ["x"], "out": "two.csv"}
    with pytest.raises(dp.InputError, match="the data of 'two'"):
        plans.run(dp.Ledger(), {"dataset": "one", "epsilon": 1, "steps": [step]})
    assert contents() == before


def test_earlier_versions_and_parquet_folders_are_safe(run):
    Path("parts").mkdir()
    pd.DataFrame({"x": [2], "y": [2], "zone": ["a"]}).to_parquet("parts/0.parquet")
    assert run("update two parts").status == 0
    for target in ("two.csv", "parts/0.parquet", "parts/new.parquet"):
        assert_refused(run, f"show h --out {target}")


def test_linked_tables_given_one_by_one_are_safe(run):
    Path("people.csv").write_text("person,age\n1,3\n")
    Path("stays.csv").write_text("person,days\n1,2\n")
    number = {"type": "integer", "min": 0, "max": 9}
    tables = {"people": {"columns": {"age": number}}, "stays": {"columns": {"days": number}}}
    schema = dp.Schema.from_dict({"unit": {"column": "person", "max_rows": 1}, "tables": tables})
    given = {name: f"{name}.csv" for name in tables}
    data = dp.Ledger().register("ward", given, schema, dp.Budget(epsilon=1))
    with pytest.raises(dp.InputError, match="the data of 'ward'"):
        releases.histogram(data.table("people"), ["age"], epsilon=0.1).save("stays.csv")
    assert_refused(run, "show h --out stays.csv")
    assert run("risk stays.csv --quasi days").status == 0
    assert dp.Ledger().audit("ward")[-1]["kind"] == "note"


def test_a_checkpoint_of_exact_scores_is_for_its_owner_alone(tmp_path):
    from dprelease.disclosure.checkpoint import Checkpoint

    Checkpoint(tmp_path / "scores", "experiment")
    assert stat.S_IMODE((tmp_path / "scores").stat().st_mode) == 0o600


def test_a_folder_of_tables_and_the_curators_tools_leave_the_data_alone(run):
    Path("spec.yaml").write_text("tables: {two: {by: [x]}}")
    Path("page.html").symlink_to("two.csv")
    Path("draft.yaml").symlink_to("two.csv")
    Path("public.csv").write_text("x,y,zone\n2,2,a\n1,1,b\n")
    value = "value one --target zone --validation public.csv"
    for command in (
        "release tables one --spec spec.yaml --epsilon 1 --out ./",
        "resume h --out two.csv",
        "anonymize one --quasi x --k 1 --out two.csv",
        "tradeoff one --target zone --out two.csv",
        "tradeoff one --target zone --export two.csv",
        "evaluate h --html page.html",
        "audit --export page.html",
        "schema public.csv --out draft.yaml",
        f"{value} --epsilon 1 --out public.csv",
        f"{value} --not-private --method tmc --checkpoint two.csv",
    ):
        before = contents()
        assert run(command).status == 2, command
        assert contents() == before, command
