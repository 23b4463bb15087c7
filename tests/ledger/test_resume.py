"""A release that was paid for can be finished, with or without a name, and never pays twice."""

import json
import os
import shlex
import shutil
from datetime import date
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import plans, releases
from dprelease.ledger.tables import journal
from dprelease.packing import pack, unpack
from dprelease.release.terms import Remaining
from dprelease.releases.regression.estimator import PrivateRegression
from dprelease.runtime import calls, results
from tests.formats import requests
from tests.ledger.interrupting import after_draws, after_steps, before_result
from tests.samples import charges, people, register, stepwise

MEANS = "SELECT sex, AVG(age), MEDIAN(age) FROM people GROUP BY sex"
BY_SEX = "release histogram people --by sex --method flat --epsilon 0.25"


@pytest.fixture
def ledger(tmp_path):
    return dp.Ledger(tmp_path / "dprelease.db")


@pytest.fixture
def run(cli, ledger):
    people().to_csv("people.csv", index=False)
    register(ledger, 10, data="people.csv")
    return lambda command: cli(*shlex.split(command))


def answers(ledger, entry):
    return [repr(each["answer"]) for each in ledger.measurements(entry)]


def statuses(ledger):
    return [entry["status"] for entry in charges(ledger)]


def append_a_row():
    with open("people.csv", "a") as file:
        file.write("99,M\n")


def test_ctrl_c_says_what_was_paid_and_resume_writes_the_file(run, ledger):
    with after_draws(1):
        stopped = run(f"query people '{MEANS}' --where 'age > 30' --epsilon 0.25 --out m.csv")
    assert stopped.status == 130
    assert "unfinished: entry 2 (epsilon 0.25)" in stopped.err
    assert stopped.err.endswith("dprelease resume 2\n")
    assert "entry 2" in run("budget people").out
    assert "resume 2" in run("show 2").err
    drawn = answers(ledger, 2)
    assert run("resume").status == 0
    assert answers(ledger, 2)[:1] == drawn
    os.utime("m.csv", (2**32, 2**32))  # within the charge's own second, it would be written again
    assert Path("m.csv").read_text() == run("show 2").out == run("resume 2").out
    assert (statuses(ledger), ledger.unfinished()) == (["done"], [])
    assert "nothing to finish" in run("resume").err
    assert not list(Path().glob(".*.lock"))


def test_a_result_that_was_stored_before_the_interruption_is_pointed_to(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(dp.Release, "save", interrupt)
    assert run(f"{BY_SEX} --out h.csv").err.endswith("dprelease show 2\n")


def test_resume_leaves_the_file_of_a_later_run(run):
    with before_result():
        run(f"{BY_SEX} --out h.csv")
    Path("h.csv").write_text("tomorrow's")
    os.utime("h.csv", (2**32, 2**32))
    assert run("resume 2").out.startswith("sex,count")
    assert Path("h.csv").read_text() == "tomorrow's"


def test_files_are_found_from_another_folder_and_must_be_the_same(run, ledger, monkeypatch):
    spec = Path("spec.yaml").absolute()
    spec.write_text(text := "tables: {sexes: {by: [sex]}}")
    with before_result():
        run("release tables people --spec spec.yaml --epsilon 1")
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    spec.write_text("tables: {ages: {by: [age]}}")
    with pytest.raises(dp.InputError, match=r"has changed.* --name 2"):
        ledger.resume(2)
    spec.write_text(text)
    assert ledger.resume(2).replayed
    assert statuses(ledger) == ["done"]


def test_a_request_with_a_frame_is_repeated_under_its_number(ledger):
    data = register(ledger)
    sql = "SELECT SUM(rate) FROM people JOIN b USING (age)"
    asked = {"tables": {"b": pd.DataFrame({"age": [1, 2], "rate": [3, 4]})}, "epsilon": 1}
    with before_result(), pytest.raises(KeyboardInterrupt, match="dprelease resume 2 --ledger"):
        releases.query(data, sql, **asked)
    with pytest.raises(dp.InputError, match=r'`tables`.* name="2"'):
        ledger.resume(2, data=data)
    with pytest.raises(dp.NameTaken):
        releases.histogram(data, "sex", epsilon=1, name="2")
    for number in ("1", "02", "7"):
        with pytest.raises(dp.InputError, match="cannot be a number"):
            releases.query(data, sql, **asked, name=number)
    assert releases.query(data, sql, **asked, name="2").record["name"] is None
    assert statuses(ledger) == ["done"]


def test_a_fit_on_arrays_is_finished_by_repeating_it(ledger):
    data, rows = register(ledger, 10), people()
    model = PrivateRegression(data=data, epsilon=1, family="logistic", target="sex")
    with after_draws(1), pytest.raises(KeyboardInterrupt):
        model.fit(rows[["age"]], rows["sex"])
    with pytest.raises(dp.InputError, match="call=lambda"):
        ledger.resume(2)
    with pytest.raises(dp.NameTaken):
        ledger.resume(2, call=lambda: releases.histogram(data, "sex", epsilon=1))
    finished = ledger.resume(2, call=lambda: model.fit(rows[["age"]], rows["sex"]))
    assert finished.table.equals(model.release_.table)
    assert statuses(ledger) == ["done"]


def test_options_are_kept_with_their_types():
    options = {
        "workload": [{"age": (0, 5), "sex": ["F"]}, {"day": date(2024, 1, 1), 3: None}],
        "epsilon": Remaining(1, 3),
        "tables": {"b": "postgresql://me:hunter2@/rates"},
    }
    stored = json.loads(calls.to_bytes(calls.Call("query", None, None, "", options, []), None))
    assert {key: calls._decoded(part) for key, part in stored["options"].items()} == options | {
        "tables": {"b": "postgresql://me@/rates"}
    }


@pytest.mark.parametrize(
    "change",
    [
        {"family": "os.system"},
        {"family": []},
        {"options": {"by": "age", "epsilon": 1}},
        {"where": 3},
        {"files": [3, None]},
    ],
)
def test_an_edited_call_is_refused_and_pays_nothing(run, ledger, change):
    with before_result():
        run(BY_SEX)
    with ledger._store.writing() as connection:
        call = connection.execute(journal.select().filter_by(position=-1)).one().answer
        edited = json.dumps(json.loads(call) | change).encode()
        connection.execute(journal.update().filter_by(position=-1).values(answer=edited))
    assert run("resume 2").status in (2, 4)
    assert statuses(ledger) == ["unfinished"]


def test_all_that_remains_can_be_asked_for_again_by_name(ledger):
    data = register(ledger, 1, 1e-6)
    for method, where in (("laplace", "sex = 'F'"), ("gaussian", "sex = 'M'")):
        rows = data.where(where)
        first, again = (
            releases.query(rows, MEANS, epsilon=rows.remaining(), method=method, name=method)
            for _ in range(2)
        )
        assert again.replayed
        assert again.table.equals(first.table)


def plan(*wheres):
    steps = [{"release": "query", "sql": MEANS, "where": where or "age >= 0"} for where in wheres]
    steps = [step | {"name": f"s{n}", "out": f"s{n}.csv"} for n, step in enumerate(steps)]
    Path("plan.yaml").write_text(json.dumps({"dataset": "people", "epsilon": 3, "steps": steps}))


def written():
    return sorted(path.stem for path in Path().glob("s?.csv"))


@pytest.mark.parametrize("wheres", [(None,) * 3, ("age > 30", "age > 40", None)])
def test_steps_that_drew_nothing_finish_on_newer_rows(run, ledger, wheres):
    plan(*wheres)
    with after_steps(1):
        run("run plan.yaml")
    assert written() == ["s0"]
    append_a_row()
    assert "dprelease resume" in run("run plan.yaml").err
    assert run("update people").status == run("run plan.yaml").status == 0
    assert written() == ["s0", "s1", "s2"]
    assert [ledger.show(f"s{n}").record["version"] for n in range(3)] == [1, 2, 2]
    assert ledger.budget("people")["spent"]["epsilon"] == 3
    ledger.verify()


def test_a_step_that_was_charged_in_parallel_never_reads_rows_that_may_have_moved(run, ledger):
    plan("sex = 'F'", "sex = 'M'", None)
    with after_steps(1):
        run("run plan.yaml")
    people(50).to_csv("people.csv", index=False)
    refused = run("update people")
    assert (refused.status, "unfinished releases s1." in refused.err) == (2, True)
    run("update people --yes")
    assert "'s1' cannot be finished" in run("run plan.yaml").err
    assert (statuses(ledger), written()) == (["done", "lost", "done"], ["s0", "s2"])


def test_an_update_to_another_file_finishes_the_plan_first(run, ledger):
    plan("sex = 'F'", "sex = 'M'", None)
    with after_draws(1):
        run("run plan.yaml")
    people(41).to_csv("newer.csv", index=False)
    assert run("update people newer.csv").status == 0
    assert written() == ["s0", "s1", "s2"]
    assert {ledger.show(f"s{n}").record["version"] for n in range(3)} == {1}


@pytest.mark.parametrize("rows", [41, 50])
def test_a_step_that_was_cut_short_is_finished_on_newer_rows(run, ledger, rows):
    plan(None, None)
    with after_draws(1):
        run("run plan.yaml")
    people(rows).to_csv("people.csv", index=False)
    assert "unfinished releases s0." in run("update people").err
    run("update people --yes")
    if rows == 41:  # one unit decides nothing
        assert "resume 2 --restart" in run("run plan.yaml").err
        assert (statuses(ledger), written()) == (["unfinished", "done"], ["s1"])
        run("resume 2 --restart")
    assert run("run plan.yaml").status == 0
    record = ledger.show("s0").record
    share = Fraction(record["restarted"]["undrawn_share"])
    spent = sum(Fraction(each["epsilon"]) * each["times"] for each in record["noise"])
    first = Fraction(ledger.measurements("s0")[0]["mechanism"]["epsilon"])
    assert 0 < share < 1
    assert first + spent <= Fraction(3, 2)
    assert (record["version"], written()) == (2, ["s0", "s1"])


def test_a_release_whose_rows_are_gone_restarts_on_what_it_never_drew(ledger):
    with after_draws(1), pytest.raises(KeyboardInterrupt):
        register(ledger).release(stepwise(4), epsilon=1)
    newer = register(ledger, data=people(41))

    def finish(**options):
        again = partial(newer.release, stepwise(4), epsilon=1)
        return ledger.resume(2, data=newer, call=again, **options)

    with pytest.raises(dp.ReleaseLost, match="--restart"):
        finish()
    with after_draws(0), pytest.raises(KeyboardInterrupt):
        finish(restart=True)
    assert [(n["epsilon"], n["times"]) for n in finish().record["noise"]] == [("3/16", 4)]
    assert newer.remaining() == 0


def test_a_plan_goes_on_past_a_file_that_cannot_be_written(run, ledger, monkeypatch):
    plan(None, None)
    keep = results.keep

    def block_the_first(*given):
        keep(*given)
        Path("s0.csv").mkdir(exist_ok=True)

    monkeypatch.setattr(results, "keep", block_the_first)
    assert "Run the plan again" in run("run plan.yaml").err
    assert Path("s1.csv").is_file()


def test_a_finished_plan_is_not_checked_again_unless_it_has_changed(run, ledger, monkeypatch):
    step = {"release": "query", "sql": "SELECT COUNT(*) FROM people WHERE age > 3", "epsilon": 1}
    first = plans.run(ledger, {"dataset": "people", "steps": [step, step]})
    with monkeypatch.context() as patch:
        patch.setattr(plans.running, "bind", None)
        again = plans.run(ledger, {"dataset": "people", "steps": [step, step]})
    assert [r.record for r in again] == [r.record for r in first]
    narrower = plans.run(ledger, {"dataset": "people", "where": "age < 50", "steps": [step]})
    assert not narrower[0].replayed


def test_a_release_of_format_one_is_resumed_from_its_record(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "formats/1/families", tmp_path / "stored")
    monkeypatch.chdir(tmp_path / "stored")
    data = requests.open_dataset(stored := dp.Ledger("ledger.db"), "people")
    left = data.remaining()
    assert len(stored.resume("histogram dawa, one drawn", data=data).table)
    with pytest.raises(dp.InputError, match="Run the same command"):
        stored.resume("histogram questions, all drawn", data=data)
    assert data.remaining() == left


def test_large_answers_are_stored_narrowly_and_come_back_whole():
    for low, high in ((-128, 127), (0, 128), (-(2**63), 0), (0, 2**63 - 1)):
        answer = np.array([low, high] * 500)
        stored = unpack(pack(answer))
        assert (stored.dtype, stored.tolist()) == (np.int64, answer.tolist())
    assert len(pack(np.arange(10_000))) < 21_000
