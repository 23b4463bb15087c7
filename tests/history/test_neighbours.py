"""The same commands on neighbouring data sets leave the same history."""

import ast
import inspect
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer

import dprelease as dp
from dprelease.cli import main
from dprelease.cli.app import app
from dprelease.ledger import chain
from dprelease.runtime import registration
from tests.history.worlds import Told, always, compare, earlier, later
from tests.ledger.interrupting import after_steps, before_result
from tests.samples import stepwise

# A command that is in no script below must be listed here.
NEVER_WRITE = {
    "advise", "answer", "audit", "budget", "check", "estimate", "methods", "registry-entry",
    "sample", "schema", "show", "stream next", "tidy",
    "demo",  # runs other commands, on public data
}  # fmt: skip

COLUMNS = {
    "day": {"type": "date", "min": "2024-01-01", "max": "2024-03-31"},
    "age": {"type": "integer", "min": 0, "max": 100},
    "sex": {"type": "category", "values": ["F", "M"], "other": "other"},
}
SCHEMA = {"unit": "row", "columns": COLUMNS}


def visits(day, rows=12):
    return [
        {"id": i, "day": day, "age": 20 + 3 * (i % 10), "sex": "FM"[i % 2]} for i in range(rows)
    ]


def person(day):
    return [{"id": 99, "day": day, "age": 87, "sex": "X"}]


JANUARY, HER = visits("2024-01-01"), person("2024-01-01")


def begin(run, schema=SCHEMA):
    run.document("s.yaml", **schema)
    run.write("d.csv", 0, JANUARY, HER)
    run("init d d.csv --schema s.yaml --epsilon 10")


def count(run, where, options=""):
    run(f'release histogram d --by sex --method flat --epsilon 0.1 --where "{where}" {options}')


def changing_the_schema(run):
    begin(run)
    count(run, "age < 30")
    lower = {"age": COLUMNS["age"] | {"max": 80}}
    wider = {"sex": COLUMNS["sex"] | {"values": ["F", "M", "X"]}}
    for change in (lower, lower | wider):
        run.document("s.yaml", unit="row", columns=COLUMNS | change)
        run("update d --schema s.yaml")
    count(run, "age >= 30")


def changing_the_rows(run):
    begin(run)
    count(run, "age < 30")
    run.write("d.csv", 1, JANUARY, HER)
    run("update d --epsilon 9")
    run("update d")
    count(run, "age >= 30")
    run("allocate d team --epsilon 1")
    run("record d 'a table' --epsilon 0.1")
    run("record d 'the total' --exact")
    run.ledger.note("d", "looked")
    run("move-ledger moved.db")


def registering_again(run):
    schema = dp.Schema.from_dict(SCHEMA)
    begin(run)
    run("release histogram d --by sex --method flat --epsilon 0.1")
    run.write("d.csv", 1, JANUARY, HER)
    run("init d d.csv --schema s.yaml --epsilon 10")
    data = run.ledger.register("d", run.rows(0, JANUARY, HER), schema, dp.Budget(10))
    data = run.ledger.register("d", run.rows(1, JANUARY, HER), schema, dp.Budget(10))
    dp.releases.open_stream(data, "day", method="laplace", epsilon=1, name="s").feed("2024-01-01")


def a_monthly_pipeline_with_a_late_row(run):
    unit = {"column": "id", "max_rows": 2, "per": "month", "time": "day"}
    begin(run, SCHEMA | {"unit": unit, "append_only": "day"})
    step = {"release": "histogram", "by": "sex", "method": "flat"}
    run.document("p.yaml", dataset="d", epsilon=10, steps=[step])
    run("run p.yaml --period 2024-01")
    run.write("d.csv", 1, JANUARY + visits("2024-02-01"), HER)
    for _ in range(2):
        run("update d")
        run("run p.yaml --period 2024-02")


def a_month_that_may_be_empty(run):
    begin(run, SCHEMA | {"append_only": "day"})
    count(run, "day < '2024-02-01'")
    run.write("d.csv", 1, JANUARY + HER * run.present(0), person("2024-02-01"))
    run("update d")
    count(run, "day >= '2024-02-01'")
    assert run.ledger.budget("d")["spent"]["epsilon"] == 0.1
    run.write("d.csv", 1, JANUARY, HER)
    run("update d --corrected")


def an_interrupted_release(run):
    def interrupt(step, value):
        raise KeyboardInterrupt

    begin(run)
    with pytest.raises(KeyboardInterrupt):
        run.ledger.dataset("d").release(stepwise(2, interrupt), epsilon=1, name="n")
    run.write("d.csv", 1, JANUARY, HER)
    with pytest.raises(dp.ReleaseLost):
        run.ledger.update("d", corrected=True).release(stepwise(2), epsilon=1, name="n")


def an_interrupted_plan(run):
    begin(run)
    step = {"release": "histogram", "by": "sex", "method": "flat"}
    run.document("p.yaml", dataset="d", epsilon=1, steps=[step] * 3)
    with after_steps(1):
        run("run p.yaml", may_fail=True)
    with before_result():
        run("release histogram d --by age --epsilon 1", may_fail=True)
    run.write("d.csv", 1, JANUARY, HER)
    run("update d --yes")
    run("resume 3")
    with after_steps(1):
        run("resume", may_fail=True)
    run.write("e.csv", 0, JANUARY, HER)
    run("update d e.csv")
    run("resume")
    assert not run.ledger.unfinished()


def a_stream_fed_one_period_at_a_time(run):
    begin(run, SCHEMA | {"append_only": "day"})
    run("stream open d --time day --method laplace --epsilon 1 --name s")
    run("stream feed s 2024-01-01")
    for version, day in enumerate(["2024-01-02", "2024-01-03"]):
        run.rows(version, [], person(day)).reindex(columns=list(COLUMNS)).to_csv("f.csv")
        run(f"stream feed s {day} f.csv")


def a_stream_fed_its_history(run):
    begin(run, SCHEMA | {"unit": {"column": "id", "max_rows": 2}, "append_only": "day"})
    run("stream open d --time day --method laplace --epsilon 1 --name s")
    run("stream feed s 2024-01-01")
    run.write("d.csv", 1, JANUARY + HER * run.present(0), person("2024-01-02"))
    run("stream feed s 2024-01-02")
    run.write("d.csv", 1, JANUARY + HER * run.present(0), person("2024-01-02") * 2)
    run("stream feed s 2024-01-03 --late-rows")


def two_streams_whose_counts_may_agree(run):
    run.document("s.yaml", unit="row", columns={"day": COLUMNS["day"]})
    for name, rows in (("a", 1), ("b", 2)):
        pd.DataFrame({"day": ["2024-01-01"] * rows}).to_csv(f"{name}.csv", index=False)
        run(f"init {name} {name}.csv --schema s.yaml --epsilon 1")
        run(f"stream open {name} --time day --method laplace --epsilon 1 --name {name}")
    for name, rows in (("a", 5), ("b", 4 + run.present(1))):
        pd.DataFrame({"day": ["2024-01-01"] * rows}).to_csv(f"{name}.csv", index=False)
        run(f"stream feed {name} 2024-01-01")


def looking_at_the_exact_rows(run):
    begin(run)
    count(run, "age > 0", "--name h")
    run("evaluate h")
    run("risk d --quasi age --where 'age > 80'", may_fail=True)
    run("anonymize d --quasi age --k 13", may_fail=True)
    run("tradeoff d --target age --size 1 --folds 2 --export e.csv")
    run("randomize d --column sex --epsilon 1 --out r.csv")
    assert [entry["kind"] for entry in run.ledger.audit()].count("note") == 6


def releases_from_a_table(run):
    unit = {"column": "id", "max_rows": 2}
    numbers = {
        "id": {"type": "integer"},
        "x": {"type": "float", "from": "age", "min": 0, "max": 99},
    }
    begin(run, {"unit": unit, "columns": COLUMNS | numbers})
    run.document("t.yaml", tables={"sexes": {"by": ["sex"]}})
    for command in (
        "release tables d --spec t.yaml --out tables/",
        "query d 'SELECT sex, COUNT(*), AVG(age) FROM d GROUP BY sex'",
        "bounds d id",
        "release regression d --formula 'age ~ sex'",
        "release survival d --time age --event sex --event-value F",
        "release series d --time day --method laplace",
        "release spatial d --x x --y age --method ug",
        "release synthetic d --columns sex,age --method independent",
        "release patterns d --kind itemsets --item sex --top 1",
    ):
        run(f"{command} --epsilon 1")


def releases_of_values(run):
    begin(run, {"unit": "row", "columns": {name: COLUMNS[name] for name in ("age", "sex")}})
    pd.DataFrame({"age": [1, 2, 98], "sex": ["F", "M", "F"]}).to_csv("v.csv", index=False)
    run("value d --target sex --validation v.csv --method tknn --epsilon 1")
    run("value d --target sex --validation v.csv --method tknn --not-private")


def releases_from_a_graph(run):
    node = {"type": "integer", "min": 0, "max": 5}
    run.document("s.yaml", unit={"edge": ["a", "b"]}, columns={"a": node, "b": node})
    run.write("g.csv", 0, [{"a": 0, "b": 1}, {"a": 1, "b": 2}], [{"a": 0, "b": 2}])
    run("init g g.csv --schema s.yaml --epsilon 1")
    run("release graph g --statistic edges --epsilon 1")


ONE_VERSION = (always,)
SCRIPTS = {
    changing_the_schema: ONE_VERSION,
    changing_the_rows: (later, earlier),
    registering_again: (later,),
    a_monthly_pipeline_with_a_late_row: (later, earlier),
    a_month_that_may_be_empty: (later,),
    an_interrupted_release: (later,),
    an_interrupted_plan: (later,),
    a_stream_fed_one_period_at_a_time: (later, earlier),
    a_stream_fed_its_history: (later,),
    two_streams_whose_counts_may_agree: (later,),
    looking_at_the_exact_rows: ONE_VERSION,
    releases_from_a_table: ONE_VERSION,
    releases_of_values: ONE_VERSION,
    releases_from_a_graph: ONE_VERSION,
}
_covered = {}


def cover(script, folder):
    """Compare neighbours, once. Gives the commands that ran, and the functions that wrote."""
    if script not in _covered:
        writers, append = set(), chain.append

        def traced(*arguments, **options):
            caller = sys._getframe(1).f_code
            writers.add((Path(caller.co_filename).name, caller.co_name))
            return append(*arguments, **options)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(chain, "append", traced)
            _covered[script] = compare(script, folder, *SCRIPTS[script]).commands, writers
    return _covered[script]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.__name__)
def test_neighbours_leave_the_same_history(script, tmp_path):
    cover(script, tmp_path)


def commands_of(group, before=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, f"{before}{name} ")
        else:
            yield before + name


def test_every_command_that_may_write_is_in_a_script():
    main(["--version"])  # loads the commands
    text = "".join(map(inspect.getsource, [begin, count, *SCRIPTS]))
    commands = set(commands_of(typer.main.get_command(app)))
    assert {c for c in commands if f'"{c} ' not in text and f"'{c} " not in text} == NEVER_WRITE


def test_every_function_that_writes_an_entry_is_reached(tmp_path_factory):
    scripts = [changing_the_rows, an_interrupted_release]
    reached = set().union(*(cover(s, tmp_path_factory.mktemp("worlds"))[1] for s in scripts))
    root = Path(__file__).parents[2]
    writers = {
        (path.name, function.name)
        for package in ("dprelease", "releases", "valuation")
        for path in (root / package).rglob("*.py")
        if "chain.append(" in (source := path.read_text())
        for function in ast.walk(ast.parse(source))
        if isinstance(function, ast.FunctionDef) and "chain.append(" in ast.unparse(function)
    }
    assert writers == reached


def test_a_planted_comparison_of_rows_is_caught(tmp_path, monkeypatch):
    add_version = registration.add_version

    def only_if_rows_differ(before, reading, *rest, **options):
        same = reading.row_digest == before._row_digest
        return before if same else add_version(before, reading, *rest, **options)

    monkeypatch.setattr(registration, "add_version", only_if_rows_differ)
    with pytest.raises(Told):
        compare(changing_the_schema, tmp_path, always)
