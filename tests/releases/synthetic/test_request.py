"""Hints, refusals, further rows and the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.releases.synthetic import METHODS, result

BIT = {"type": "integer", "min": 0, "max": 1}


@pytest.mark.parametrize("method", METHODS)
def test_impossible_combinations_never_occur(staff, method):
    _, data = staff
    rules = ["age < 30 AND grade = 'b'", "pay > 3210.55 AND site = 'south'"]
    release = releases.synthetic(data, method=method, impossible=rules, epsilon=0.5, seed=0)
    for table in (release.table, release.sample(seed=0)):
        assert not ((table["age"] < 30) & (table["grade"] == "b")).any()
        assert not ((table["pay"] > 3210.55) & (table["site"] == "south")).any()
        assert (table["site"] == "south").any()


def test_a_rule_over_very_many_columns_holds(register):
    names = [f"c{number}" for number in range(34)]
    data = register(pd.DataFrame(1, range(20), names), dict.fromkeys(names, BIT))
    rule = " AND ".join(f"{name} = 1" for name in names)
    table = releases.synthetic(data, impossible=[rule], rows=50, epsilon=0.1, seed=0).table
    assert not table.all(axis=1).any()


def test_rules_hold_even_when_all_the_real_rows_break_them(register):
    data = register(pd.DataFrame({"a": [1] * 50, "b": [1] * 50}), {"a": BIT, "b": BIT})
    table = releases.synthetic(data, method="pca", impossible="a = 1", epsilon=9000, seed=0).table
    assert table["a"].tolist() == [0] * 50


@pytest.mark.parametrize("method", ["auto", "mst"])
def test_a_named_marginal_is_kept_although_no_part_of_it_shows_anything(register, method):
    bits = np.random.default_rng(0).integers(0, 2, (4000, 6))
    bits[:, 4] = bits[:, :4].sum(axis=1) % 2
    data = register(pd.DataFrame(bits, columns=list("abcdef")), dict.fromkeys("abcdef", BIT))
    release = releases.synthetic(data, method=method, marginals=[list("ABCDE")], epsilon=1, seed=0)
    assert (release.table[list("abcde")].sum(axis=1) % 2).mean() < 0.05


def test_a_target_draws_the_budget_to_its_own_relations(register):
    random = np.random.default_rng(0)
    shared, y = random.integers(0, 2, (2, 6000))
    noisy = {name: shared ^ (random.random(6000) < 0.05) for name in "abc"}
    leaning = np.where(random.random(6000) < 0.45, noisy["a"] ^ noisy["b"] ^ noisy["c"], y)
    data = register(pd.DataFrame({**noisy, "y": leaning}), dict.fromkeys("abcy", BIT))
    tables = [
        releases.synthetic(data, method="mst", target=t, epsilon=5, seed=0).table
        for t in ("y", None)
    ]
    real = data.private_rows().corr()["y"]
    errors = [(table.corr()["y"] - real).abs().sum() for table in tables]
    assert errors[0] < errors[1] / 2


def test_rows_of_units_carry_no_identifier_and_the_record_says_so(register):
    frame = pd.DataFrame({"who": np.arange(3000) // 5, "a": 1, "b": 0})
    columns = {"who": {"type": "integer"}, "a": BIT, "b": BIT}
    data = register(frame, columns, unit={"column": "who", "max_rows": 3})
    release = releases.synthetic(data, epsilon=5, seed=0)
    assert list(release.table) == ["a", "b"]
    assert len(release.table) == pytest.approx(1800, abs=30)
    assert any("no identifier" in note for note in release.record["notes"])
    with pytest.raises(dp.InputError, match="identifies units"):
        releases.synthetic(data, ["who", "a"], epsilon=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gan"}, "Choose from: auto"),
        ({"columns": []}, "1 to 300 columns"),
        ({"columns": ["a", "A"]}, "two columns"),
        ({"columns": ["free"]}, "needs `min` and `max`"),
        ({"rows": 0}, "whole number from 1"),
        ({"rows": 2.5}, "whole number from 1"),
        ({"rows": 10**9}, "whole number from 1"),
        ({"marginals": ["a", "b"]}, "list of columns"),
        ({"marginals": [["a", "z"]]}, "no column 'z'"),
        ({"marginals": [[]]}, "each of 1 to 8"),
        ({"target": "free"}, "not among the synthetic columns"),
        ({"target": "a", "method": "copula"}, "These can: auto"),
        ({"impossible": ["free > 3"]}, "not among the synthetic columns"),
        ({"impossible": ["a = 0", "a = 1"]}, "no row possible"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_spent(register, options, message):
    frame = pd.DataFrame({"a": [1], "b": [0], "free": [9]})
    data = register(frame, {"a": BIT, "b": BIT, "free": {"type": "integer"}})
    before = data.remaining()
    with pytest.raises(dp.InputError, match=message):
        releases.synthetic(data, **{"columns": ["a", "b"], **options}, epsilon=1)
    assert data.remaining() == before


def test_a_noisy_count_past_the_limit_is_cut_and_noted(staff, monkeypatch):
    monkeypatch.setattr(result, "MOST_ROWS", 100)
    release = releases.synthetic(staff[1], ["site"], epsilon=1, seed=0)
    assert len(release.table) == 100
    assert any("Sample further rows" in note for note in release.record["notes"])


def test_progress_rises_to_the_end(staff):
    seen = []
    releases.synthetic(staff[1], epsilon=1, progress=lambda done, total: seen.append(done / total))
    assert seen == sorted(seen)
    assert len(seen) > 5
    assert seen[-1] == 1


def test_a_retry_after_a_crash_finishes_from_the_journal_and_pays_once(staff):
    _, data = staff
    request = {"epsilon": 1, "delta": 0, "name": "copy", "target": "grade"}

    def crash(done, total):
        if done > 0.7 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        releases.synthetic(data, progress=crash, **request)
    left = data.remaining()
    assert len(releases.synthetic(data, **request).table) == pytest.approx(4000, abs=300)
    assert data.remaining() == left


def test_the_command_line_releases_and_then_samples_for_free(staff, cli, tmp_path):
    frame, data = staff
    frame.to_csv("staff.csv", index=False)
    cli("update", data.name, "staff.csv")
    made = cli(
        *("release", "synthetic", data.name, "--epsilon", 1, "--rows", 200, "--name", "copy"),
        *("--columns", "age, grade,site", "--marginal", "age,grade", "--target", "grade"),
        *("--impossible", "age < 18", "--plot", "copy.png"),
    )
    assert made.status == 0, made.err
    table = pd.read_csv(io.StringIO(made.out))
    assert (list(table), len(table)) == (["age", "grade", "site"], 200)
    assert (tmp_path / "copy.png").read_bytes().startswith(b"\x89PNG")
    left = data.remaining()
    assert cli("sample", "copy", "--rows", 70_000, "--out", "more.csv").status == 0
    more = pd.read_csv(tmp_path / "more.csv")
    assert (len(more), more["age"].min()) == (70_000, 18)
    record = json.loads((tmp_path / "more.csv.record.json").read_text())
    assert (record["rows"], "output" in record) == (70_000, False)
    assert (
        cli("sample", "copy", "--seed", 1).out == cli("sample", "copy", "--seed", 1).out != made.out
    )
    assert cli("sample", "copy", "--rows", -1).status == 2
    assert data.remaining() == left


def test_histograms_can_be_sampled_too_and_queries_cannot(staff, cli):
    _, data = staff
    releases.histogram(data, ["site"], epsilon=1, name="sites")
    assert set(cli("sample", "sites", "--rows", 99).out.split()) == {"site", "north", "south"}
    releases.query(data, f"SELECT COUNT(*) FROM {data.name}", epsilon=1, name="count")
    finished = cli("sample", "count")
    assert (finished.status, "drawn only from" in finished.err) == (2, True)
