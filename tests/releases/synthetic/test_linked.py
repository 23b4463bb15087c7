import json

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.errors import InputError

DAY = {"type": "date", "min": "2020-01-01", "max": "2024-12-31"}
SCHEMA = {
    "unit": {"column": "home"},
    "tables": {
        "homes": {"key": "home", "columns": {"rent": {"type": "integer", "min": 0, "max": 999}}},
        "people": {
            "key": "person",
            "columns": {"tongue": {"type": "category", "values": list("abc")}, "joined": DAY},
        },
        "trips": {
            "parent": {"table": "people", "by": "who"},
            "columns": {"day": DAY, "stop_id": {"type": "integer"}},
            "impossible": ["day < joined"],
        },
        "stops": {"public": True, "key": "id"},
    },
}
STOPS = [3, 40, 41, 900]


def town(homes=1000):
    """Dearer homes have more people, who share a tongue. Trips follow joining by 1 to 3 days."""
    random = np.random.default_rng(0)
    rent = random.integers(1000, size=homes)
    home = np.repeat(np.arange(homes), 1 + rent // 300)
    joined = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        random.integers(1800, size=len(home)), "D"
    )
    who = np.repeat(np.arange(len(home)), random.integers(3, size=len(home)))
    day = joined[who] + pd.to_timedelta(random.integers(1, 4, len(who)), "D")
    tongue = random.choice(list("abc"), homes)[home]
    return {
        "homes": pd.DataFrame({"home": np.arange(homes) + 10**6, "rent": rent}),
        "people": pd.DataFrame(
            {"person": range(len(home)), "home": home + 10**6, "tongue": tongue, "joined": joined}
        ),
        "trips": pd.DataFrame({"who": who, "day": day, "stop_id": random.choice(STOPS, len(who))}),
        "stops": pd.DataFrame({"id": STOPS}),
    }


def register(ledger, source, schema=SCHEMA):
    return ledger.register("town", source, dp.Schema(**schema), dp.Budget(epsilon=100), public=True)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    ledger = dp.Ledger(tmp_path_factory.mktemp("town") / "ledger.db")
    data = register(ledger, town())
    return ledger, data, releases.synthetic(data, epsilon=20, seed=1, name="copy")


def test_keys_are_made_up_and_join_under_one_charge(made):
    _, data, release = made
    homes, people, trips = release.tables.values()
    assert data.remaining() == 80
    assert list(people) == ["person", "home", "tongue", "joined"]
    assert homes["home"].tolist() == list(range(1, len(homes) + 1))
    assert people["person"].is_unique
    assert people["home"].isin(homes["home"]).all()
    assert trips["who"].isin(people["person"]).all()
    assert sorted(set(trips["stop_id"])) == STOPS
    assert [len(homes), len(people), len(trips)] == pytest.approx([1000, 2200, 2200], rel=0.07)


def test_sizes_siblings_and_gaps_survive(made):
    homes, people, trips = made[2].tables.values()
    sizes = people.groupby("home").size().reindex(homes["home"], fill_value=0)
    assert np.corrcoef(sizes, homes["rent"])[0, 1] > 0.8
    assert (
        people.groupby("home")["tongue"].nunique()[sizes > 1] == 1
    ).mean() > 0.75  # 0.2 by chance
    both = trips.merge(people, left_on="who", right_on="person")
    gaps = (both["day"] - both["joined"]).dt.days
    assert gaps.between(1, 3).mean() > 0.95
    assert gaps.min() >= 0  # the schema's rule


def test_a_folder_is_saved_matched_and_sampled_for_free(made, tmp_path):
    ledger, data, release = made
    ledger.show("copy").save(tmp_path / "out")
    assert json.loads((tmp_path / "out/record.json").read_text())["units"] == len(release.table)
    for name, table in release.tables.items():
        assert pd.read_csv(tmp_path / f"out/{name}.csv").shape == table.shape
        assert ledger.match(tmp_path / f"out/{name}.csv")
    more = release.sample(40, seed=1)
    assert len(more["homes"]) == 40
    assert more["trips"].equals(ledger.show("copy").sample(40, seed=1)["trips"])
    assert data.remaining() == 80
    release.plot(tmp_path / "sizes.png")
    with pytest.raises(InputError, match="saved as a folder"):
        release.save(tmp_path / "one.csv")


def test_evaluate_compares_links_and_each_table(made):
    found = dp.evaluate(made[1], "copy")
    links = found.tables["links"].set_index(["kind", "table"])
    siblings = links.loc["two siblings", "people"]
    assert siblings["distance"] < siblings["linked at random"] / 2
    assert found.measures["trips.impossible_rows"] == 0
    assert found.measures["people.k_marginal"] > 850
    assert "people: Marginals" in found.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["home"]}, "always made up"),
        ({"marginals": [["rent", "tongue"]]}, "spans a parent and its child"),
        ({"impossible": ["rent > 5 AND nothing = 1"]}, "fits the rule"),
        ({"references": ["stop_id=none"]}, "needs `min` and `max`"),
        ({"references": ["stop_id=homes.rent"]}, "not a column of a public table"),
        ({"references": ["day=stops.id"]}, "can hold no value"),
    ],
)
def test_a_bad_request_costs_nothing(made, options, message):
    with pytest.raises(InputError, match=message):
        releases.synthetic(made[1], epsilon=1, **options)
    assert made[1].remaining() == 80


def test_one_table_gets_units_on_request(ledger):
    tables = town()
    rows = tables["people"].merge(tables["homes"])
    columns = SCHEMA["tables"]["homes"]["columns"] | SCHEMA["tables"]["people"]["columns"]
    unit = {"column": "home", "max_rows": 3, "constant": ["rent"]}
    data = register(ledger, rows, {"unit": unit, "columns": columns})
    options = {"units": True, "impossible": ["rent < 100 AND tongue = 'a'"], "rows": 2000}
    release = releases.synthetic(data, ["rent", "tongue"], epsilon=20, seed=0, **options)
    table, homes = release.table, release.table.groupby("home")
    assert (list(table), len(table)) == (["home", "rent", "tongue"], 2000)
    assert (homes.size().max(), homes["rent"].nunique().max()) == (3, 1)
    assert np.corrcoef(homes.size(), homes["rent"].first())[0, 1] > 0.8
    assert table.query("rent < 100 and tongue == 'a'").empty
    assert release.sample(50).shape == (50, 3)
    assert dp.evaluate(data, release).measures["distance_siblings"] < 0.15


def test_units_need_a_column(staff):
    with pytest.raises(InputError, match="Leave out --units"):
        releases.synthetic(staff[1], epsilon=1, units=True)


def test_the_commands_and_a_plan_write_folders_and_spare_the_source(cli, tmp_path):
    tables = {"people": {"columns": {"tongue": SCHEMA["tables"]["people"]["columns"]["tongue"]}}}
    tables["bills"] = {}  # no table lists the units, and this one has nothing but their column
    (tmp_path / "real").mkdir()
    for name in tables:
        town(200)["people"].to_csv(tmp_path / f"real/{name}.csv", index=False)
    (tmp_path / "s.yaml").write_text(json.dumps({"unit": {"column": "home"}, "tables": tables}))
    assert cli("init", "town", "real", "--schema", "s.yaml", "--epsilon", 9).status == 0
    ask = "release", "synthetic", "town", "--epsilon", 4, "--name", "a", "--out"
    assert "left alone" in cli(*ask, "real").err
    assert "saved as a folder" in cli(*ask, "one.csv").err
    assert cli(*ask, "made/").status == 0
    assert cli("sample", "a", "--rows", 30, "--out", "more").status == 0
    step = {"release": "synthetic", "epsilon": 5, "out": "planned/"}
    (tmp_path / "p.yaml").write_text(json.dumps({"dataset": "town", "steps": [step]}))
    assert cli("run", "p.yaml").status == 0
    for folder in ("made", "more", "planned"):
        assert list(pd.read_csv(tmp_path / folder / "people.csv")) == ["home", "tongue"]
        assert list(pd.read_csv(tmp_path / folder / "bills.csv")) == ["home"]
    assert pd.read_csv(tmp_path / "more/people.csv")["home"].max() <= 30
    assert cli("audit", "--match", "more/people.csv").status == 0
    assert cli("audit", "--match", "more/bills.csv").status == 0
