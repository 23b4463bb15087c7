import itertools

import numpy as np
import pandas as pd
import pytest

from dprelease import Budget, Schema, releases
from dprelease.errors import InputError
from dprelease.releases.tables import rounding

RULES = ["age < 7 AND status <> 'child'", "age >= 7 AND status = 'child'"]
TABLES = {
    "years": {"by": ["sex", "age"]},
    "groups": {"by": ["area", "age:0,7,15,19", "sex"]},
    "cycle": {"by": ["status", "area", "sex"]},
    "closed": {"by": ["age:4", "status"]},
    "adults": {"by": ["region", "status"], "where": "age >= 7"},
    "either": {"by": ["sex"], "where": "age < 7 OR area = 'S1'"},
    "nested": {"by": ["area", "region"]},
    "pay": {"by": ["pay:0,5,10", "region"]},
    "total": {"by": []},
}
SPEC = {"tables": TABLES}


def real_counts(frame, weights=1):
    """The true `TABLES`, worked out by pandas."""
    rows = frame.assign(
        n=weights,
        group=pd.cut(frame["age"], [-1, 6, 14, 19]),
        fifth=pd.cut(frame["age"], [-1, 4, 9, 14, 19]),
        band=pd.Categorical(np.select([frame["pay"] < 5, frame["pay"] <= 10], [0, 1], 2)),
        age=pd.Categorical(frame["age"], range(20)),
        area=pd.Categorical(frame["area"], ["N1", "N2", "N3", "S1", "W1", "W2"]),
        status=pd.Categorical(frame["status"], ["child", "single", "married"]),
    )
    parts = [
        (rows, ["sex", "age"]),
        (rows, ["area", "group", "sex"]),
        (rows, ["status", "area", "sex"]),
        (rows, ["fifth", "status"]),
        (rows[frame["age"] >= 7], ["region", "status"]),
        (rows[(frame["age"] < 7) | (frame["area"] == "S1")], ["sex"]),
        (rows, ["area", "region"]),
        (rows, ["band", "region"]),
    ]
    sums = [part.groupby(by, observed=False)["n"].sum() for part, by in parts]
    return np.concatenate([*sums, [rows["n"].sum()]])


def assert_adds_up(release, figure):
    def by(name, *columns, where=None):
        table = release[name].query(where) if where else release[name]
        return pytest.approx(table.groupby(list(columns))[figure].sum().to_numpy(), abs=1e-3, rel=0)

    for name in set(TABLES) - {"adults", "either"}:
        assert release[name][figure].sum() == pytest.approx(release["total"][figure][0], abs=1e-3)
    for one, other in itertools.combinations(["years", "groups", "cycle", "closed", "nested"], 2):
        if shared := sorted({*TABLES[one]["by"]} & {*TABLES[other]["by"]}):
            assert by(one, *shared).expected == by(other, *shared)
    assert by("years", "sex", where="age < 7").expected == by("groups", "sex", where="age == 0")
    assert by("years", "sex", where="age >= 15").expected == by("groups", "sex", where="age == 15")
    assert by("nested", "region").expected == by("pay", "region")
    either = by("groups", "sex", where="age == 0 or area == 'S1'")
    assert by("either", "sex").expected == either
    adults = release["groups"].query("age > 0")
    assert adults.groupby(adults["area"].str[0])[figure].sum().to_numpy() == by("adults", "region")


@pytest.mark.parametrize("method", ["gaussian", "laplace"])
def test_without_noise_the_tables_are_the_real_ones(people, frame, method):
    release = releases.tables(people, SPEC, method=method, epsilon=10**5, seed=0)
    assert (release.table["count"] == real_counts(frame)).all()
    assert release.table["estimate"].to_numpy() == pytest.approx(real_counts(frame), abs=0.2)
    assert list(release["groups"])[:7] == ["area", "age", "sex", "count", "estimate", "low", "high"]


@pytest.mark.parametrize("method", ["gaussian", "laplace"])
def test_counts_add_up_and_beat_the_estimates_whose_intervals_hold(people, frame, method):
    runs = [releases.tables(people, SPEC, method=method, epsilon=1, seed=n) for n in range(5)]
    for figure in ("count", "estimate"):
        assert_adds_up(runs[0], figure)
    cells, truth = pd.concat(run.table for run in runs), np.tile(real_counts(frame), len(runs))
    assert cells["count"].dtype == np.int64
    assert cells["count"].min() == 0
    assert 0.93 < ((cells["low"] <= truth) & (truth <= cells["high"])).mean() < 0.985
    assert ((cells["count"] - truth) ** 2).mean() < ((cells["estimate"] - truth) ** 2).mean()
    empty = cells[truth == 0]
    assert empty["count"].mean() < 0.7 * empty["estimate"].clip(lower=0).mean()


@pytest.mark.parametrize("epsilon", [0.01, 1])
@pytest.mark.parametrize("method", ["gaussian", "laplace"])
def test_known_totals_are_kept_and_impossible_cells_are_zero(register, frame, method, epsilon):
    regions = frame.groupby("region").size().rename("count").reset_index()
    girls, older = (len(frame.query(q)) for q in ("sex == 2 and age < 7", "age >= 15"))
    known = [
        {"count": len(frame)},
        regions,
        {"sex": 2, "age:0,7,15,19": 0, "count": girls},
        {"where": "age >= 15", "count": older},
    ]
    data = register(impossible=RULES)
    release = releases.tables(data, SPEC | {"known": known}, method=method, epsilon=epsilon, seed=1)
    for figure in ("count", "estimate"):
        assert_adds_up(release, figure)
        sums = release["pay"].groupby("region")[figure].sum()
        assert sums.to_numpy() == pytest.approx(regions["count"], abs=1e-4)
        years = release["years"]
        assert years.query("sex == 2 and age < 7")[figure].sum() == pytest.approx(girls, abs=1e-4)
        assert years.query("age >= 15")[figure].sum() == pytest.approx(older, abs=1e-4)
    assert release["total"].iloc[0].tolist() == [len(frame)] * 4
    for table, cells in (
        ("adults", "status == 'child'"),
        ("closed", "age == 0 and status != 'child'"),
    ):
        assert not release[table].query(cells)[["count", "estimate", "low", "high"]].any(axis=None)
    assert release.table["count"].min() == 0
    assert any("outside the guarantee" in note for note in release.record["notes"])


def test_a_rule_may_compare_two_columns(register):
    hour = {"type": "integer", "min": 0, "max": 5}
    rows = pd.DataFrame({"arrive": [0, 2, 3, 5] * 9, "leave": [4, 2, 5, 1] * 9})
    data = register(rows, columns={"arrive": hour, "leave": hour}, impossible=["leave < arrive"])
    spec = {"tables": {"stays": ["arrive", "leave"], "halves": ["arrive:2", "leave:2"]}}
    noisy = releases.tables(data, spec, epsilon=0.5, seed=0)
    for table in noisy.tables.values():
        assert ((table["high"] == table["low"]) == (table["leave"] < table["arrive"])).all()
        assert not table.query("leave < arrive")["count"].any()
    assert releases.tables(data, spec, epsilon=1000, seed=0)["halves"]["count"].tolist() == [
        9,
        9,
        0,
        9,
    ]


@pytest.mark.parametrize("fractional", [False, True])
def test_survey_weights_estimate_the_population(register, frame, people, fractional, monkeypatch):
    monkeypatch.setattr(rounding, "FIRST_ROWS", 300)  # so that rows must split
    weights = frame["stands_for"] - 0.25 * fractional
    columns = people.schema.to_dict()["columns"]
    columns["stands_for"] = {"type": "float" if fractional else "integer", "min": 0, "max": 40}
    data = register(frame.assign(stands_for=weights), columns=columns, survey_weight="stands_for")
    terms = {"epsilon": 20, "delta": 1e-6, "seed": 0}
    release, truth = releases.tables(data, SPEC, **terms), real_counts(frame, weights)
    cells, plain = release.table, releases.tables(people, SPEC, **terms).table
    assert_adds_up(release, "count")
    assert ((cells["low"] <= truth) & (truth <= cells["high"])).mean() > 0.9
    assert ((cells["count"] - truth) ** 2).mean() < 1.05 * ((cells["estimate"] - truth) ** 2).mean()
    widths = [(table["high"] - table["low"]).median() for table in (cells, plain)]
    assert widths[0] / widths[1] == pytest.approx(40, rel=0.03)
    assert any("sampling error" in note for note in release.record["notes"])


def test_noise_grows_with_a_units_rows_and_needs_no_delta(register, frame):
    rows = frame.assign(home=np.arange(len(frame)) // 3)
    homes = register(rows, delta=0, unit={"column": "home", "max_rows": 3})
    spec = {"tables": {"sex": ["sex"]}}
    one, three = (releases.tables(data, spec, epsilon=0.1) for data in (register(delta=0), homes))
    assert three.record["cost"]["delta"] == 0
    assert three.record["error"]["bound"] == pytest.approx(3 * one.record["error"]["bound"], 0.02)


def test_auto_keeps_gaussian_noise_unless_laplace_is_far_better(people):
    def noise(spec, **terms):
        preview = releases.tables(people, spec, epsilon=1, dry_run=True, **terms)
        return preview.record["expected_error"]["noise"]

    one = {"tables": {"sex": ["sex"]}}
    assert [noise(one), noise(one, delta=1e-6), noise(SPEC, delta=0)] == [
        "Laplace",
        "Gaussian",
        "Laplace",
    ]


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_a_dry_run_foresees_the_margins_and_the_epsilon_for_a_wanted_one(people, delta):
    preview = releases.tables(people, SPEC, epsilon=1, delta=delta, margin=10, dry_run=True)
    foreseen = preview.record["expected_error"]
    alone = releases.tables(people, SPEC, delta=delta, margin=10, dry_run=True)
    assert alone.record["cost"]["epsilon"] == foreseen["epsilon_for_a_margin_of_10"]
    paid = releases.tables(people, SPEC, epsilon=1, delta=delta)
    for name, table in paid.tables.items():
        widest = (table["high"] - table["estimate"]).max()
        assert foreseen["margin_of_error_95%"][name]["largest"] == pytest.approx(widest, 1e-3)
    enough = releases.tables(
        people, SPEC, epsilon=foreseen["epsilon_for_a_margin_of_10"], delta=delta
    )
    assert 9.5 < (enough.table["high"] - enough.table["estimate"]).max() <= 10


def test_rows_nobody_has_and_totals_that_leave_nothing_to_measure(people):
    nobody = people.where("area = 'W2'")
    for seed in range(2):
        release = releases.tables(nobody, SPEC, epsilon=1, seed=seed)
        assert_adds_up(release, "count")
        assert not release["groups"].query("area != 'W2'")[["count", "high"]].any(axis=None)
    known = [{"sex": 1, "count": 5}, {"sex": 2, "count": 0}]
    for delta in (0, 1e-6):
        spec = {"tables": {"sex": ["sex"]}, "known": known}
        assert releases.tables(people, spec, epsilon=1, delta=delta)["sex"]["high"].tolist() == [
            5,
            0,
        ]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"known": [{"count": 10}, {"sex": 1, "count": 11}]}, "No set of rows"),
        ({"known": [{"region": "N", "count": 3}, {"area": "N2", "count": 4}]}, "No set of rows"),
        ({"known": [{"where": "age < 3", "status": "single", "count": 1}]}, "`impossible`"),
        ({"known": [{"count": 10}, {"count": 11}]}, "two different counts"),
        ({"known": [{"count": -1}]}, "whole number from 0"),
        ({"known": [{"region": "E", "count": 1}]}, "not a value of 'region'"),
        ({"known": [{"age:0,7,19": 3, "count": 1}]}, "start of one of its bins"),
        ({"known": [{"sex": 1}]}, "need a `count`"),
        ({"known": ["absent.csv"]}, "absent.csv"),
        ({"tables": {"a": ["age:2"]}, "known": [{"age": 0, "count": 1}]}, "could mean a bin"),
        ({"tables": {"../a": ["sex"]}}, "cannot name a file"),
        ({"tables": {"a": ["sex"], "A": ["age"]}}, "letter case"),
        ({"tables": {"a": ["sex", "SEX"]}}, "Table a: It names 'sex' twice"),
        ({"tables": {"a": ["age:0", "5", "15"]}}, "in quotes"),
        ({"tables": {"a": {"by": ["sex"], "where": "age > 99"}}}, "selects no row"),
        ({"tables": {"a": {"by": ["sex"], "importance": 0}}}, "importance"),
        ({"tables": {"a": ["pay:200000", "age"]}}, "at most 2,000,000"),
        ({"tables": {}}, "tables"),
    ],
)
def test_refusals_come_before_the_charge(register, spec, message):
    data = register(impossible=RULES)
    with pytest.raises(InputError, match=message):
        releases.tables(data, SPEC | spec, epsilon=1)
    assert data.remaining() == 10**6


@pytest.mark.parametrize("max_rows", [3, "auto"])
def test_a_linked_table_is_counted_with_its_parents_columns(ledger, max_rows):
    kind = {"type": "category", "values": ["a", "b"]}
    linked = {
        "homes": {"key": "home", "columns": {"tenure": kind}},
        "pets": {"columns": {"species": kind}},
    }
    homes = pd.DataFrame({"home": range(60), "tenure": ["a", "b"] * 30})
    pets = pd.DataFrame({"home": [*range(60), *range(20)], "species": ["a"] * 60 + ["b"] * 20})
    schema = Schema.from_dict({"unit": {"column": "home"}, "tables": linked})
    data = ledger.register("pets", {"homes": homes, "pets": pets}, schema, Budget(10**5, 1e-3))
    spec = {"tables": {"both": ["tenure", "species"], "species": ["species"]}}
    release = releases.tables(data.table("pets"), spec, epsilon=10**4, max_rows=max_rows)
    assert release.table["count"].tolist() == [30, 10, 30, 10, 60, 20]
    assert release.formats[".xlsx"](release)


def test_listed_areas_stay_in_their_region_beside_an_area_called_other(register, frame):
    area = {"type": "category", "values": ["N1", "N2", "S1"], "other": "rest"}
    region = {"type": "category", "from": "area", "prefix": 1, "values": ["N", "S", "W"]}
    data = register(frame[["area"]], columns={"area": area, "region": region})
    spec = {"tables": {"both": ["region", "area"], "regions": ["region"]}}
    exact = releases.tables(data, spec, epsilon=10**4)
    assert exact["regions"]["count"].tolist() == frame.groupby("region").size().tolist()
    both = releases.tables(data, spec, epsilon=0.1, seed=0)["both"]
    misplaced = (both["area"] != "rest") & (both["area"].str[0] != both["region"])
    assert ((both["high"] == both["low"]) == misplaced).all()
    assert not both["count"][misplaced].any()


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_the_least_epsilon_on_the_largest_weights_still_gives_tables(register, people, delta):
    columns = people.schema.to_dict()["columns"]
    columns["stands_for"]["max"] = 9000
    data = register(columns=columns, survey_weight="stands_for")
    spec = SPEC | {"known": [{"sex": 1, "count": 10**12}]}
    years = releases.tables(data, spec, epsilon=1e-9, delta=delta, seed=0)["years"]
    assert years["count"].min() >= 0
    assert years.query("sex == 1")["count"].sum() == 10**12


def test_a_known_total_on_other_columns_leaves_the_counts_near_their_estimates(people):
    where = "area = 'N1' OR status = 'child' OR pay > 8"
    known = [{"where": where, "count": len(people.where(where).private_rows())}]
    for seed in range(3):
        spec = {"tables": {"sex": ["sex"]}, "known": known}
        table = releases.tables(people, spec, epsilon=0.1, delta=1e-6, seed=seed)["sex"]
        assert (table["count"] - table["estimate"]).abs().max() < 2


def test_an_interrupted_release_finishes_from_its_journal(people, ledger):
    def stop(done, total):
        if done > total / 4:
            raise KeyboardInterrupt

    terms = {"epsilon": 1, "delta": 1e-6, "name": "set"}
    with pytest.raises(KeyboardInterrupt):
        releases.tables(people, SPEC, progress=stop, **terms)
    drawn, left = ledger.measurements("set"), people.remaining()
    assert_adds_up(releases.tables(people, SPEC, **terms), "count")
    assert people.remaining() == left
    for before, after in zip(drawn, ledger.measurements("set"), strict=False):
        assert (before["answer"] == after["answer"]).all()
    assert len(ledger.measurements("set")) > len(drawn) > 0
