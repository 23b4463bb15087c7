import json
from io import StringIO

import numpy as np
import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.errors import InputError
from dprelease.metering.secret import Records, reveal
from dprelease.releases.spatial import METHODS
from dprelease.releases.spatial.trusted import MAX_POSITION, position_sums

DEGREES = {
    "lon": {"type": "float", "min": -1, "max": 2.5},
    "lat": {"type": "float", "min": 50, "max": 52, "nullable": True},
}
WHOLE = {
    "a": {"type": "integer", "min": -3, "max": 33},
    "b": {"type": "integer", "min": 10, "max": 20},
}


def register(ledger, frame, columns, unit="row", **options):
    schema = dp.Schema(unit=unit, columns=columns, **options)
    return ledger.register("places", frame, schema, dp.Budget(epsilon=10**6), public=True)


@pytest.fixture
def points():
    random = np.random.default_rng(0)
    centres = np.array([[0, 51.5], [1.7, 50.4]])[random.integers(2, size=20_000)]
    spots = np.clip(centres + random.laplace(0, 0.1, centres.shape), [-1, 50], [2.5, 52])
    return pd.DataFrame(spots, columns=list(DEGREES))


@pytest.fixture
def towns(ledger, points):
    return register(ledger, points, DEGREES)


@pytest.fixture
def tallies():
    random = np.random.default_rng(0)
    columns = {name: random.integers(c["min"], c["max"] + 1, 150) for name, c in WHOLE.items()}
    return pd.DataFrame({**columns, "n": random.integers(0, 40, 150)})


def times_covered(table):
    covered = np.zeros((37, 11), int)
    for box in table.itertuples():
        covered[box.x_min + 3 : box.x_max + 3, box.y_min - 10 : box.y_max - 10] += 1
    return covered


@pytest.mark.parametrize("method", METHODS)
def test_boxes_tile_the_bounds_whatever_the_rows_and_epsilon(ledger, tallies, method):
    data = register(ledger, tallies, WHOLE, unit={"max_rows": 2}, weight="n")
    for rows, epsilon in [(data, 0.001), (data, 1), (data.where("a > 99"), 1), (data, 900_000)]:
        release = releases.spatial(rows, "a", "b", method=method, epsilon=epsilon, seed=0)
        table = release.table
        assert list(table)[:5] == ["x_min", "x_max", "y_min", "y_max", "count"]
        assert (times_covered(table) == 1).all()
        assert ((table.x_max - table.x_min) * (table.y_max - table.y_min)).sum() == 37 * 11
        assert ((table.low <= table["count"]) & (table["count"] <= table.high)).all()
    for box in table.itertuples():
        inside = tallies.a.between(box.x_min, box.x_max - 1) & tallies.b.between(
            box.y_min, box.y_max - 1
        )
        assert box.count == tallies.n[inside].sum()


@pytest.mark.parametrize("method", METHODS)
def test_a_grid_of_one_cell(ledger, tallies, method):
    data = register(ledger, tallies, WHOLE)
    release = releases.spatial(data, "a", "b", method=method, resolution=1, epsilon=10**5)
    assert release.table.iloc[:, :5].to_numpy().tolist() == [[-3, 34, 10, 21, 150]]


@pytest.mark.parametrize("method", METHODS)
def test_rectangles_are_close_and_their_intervals_hold(towns, points, method):
    release = releases.spatial(
        towns, "lon", "lat", method=method, resolution=200, epsilon=1, seed=0
    )
    random, errors, held = np.random.default_rng(1), [], []
    for _ in range(60):
        lon, lat = np.sort(random.uniform([[-1], [50]], [[2.5], [52]], (2, 2)))
        truth = (points.lon.between(*lon) & points.lat.between(*lat)).sum()
        answer = release.count(lon=tuple(lon), lat=tuple(lat))
        errors.append(answer.estimate - truth)
        held.append(answer.low <= truth <= answer.high)
    assert np.sqrt(np.mean(np.square(errors))) < (35 if method == "auto" else 300)
    assert np.mean(held) >= 0.9


def test_auto_buys_a_finer_grid_with_more_budget(towns):
    coarse, fine = (releases.spatial(towns, "lon", "lat", epsilon=e, seed=0) for e in (0.01, 1))
    assert (coarse.record["grid"], fine.record["grid"]) == ([128, 128], [512, 512])


def test_integer_ends_are_included_and_a_stored_release_answers_alike(ledger, tallies):
    data = register(ledger, tallies, WHOLE, weight="n")
    releases.spatial(data, "a", "b", epsilon=10**6, name="exact")
    release = ledger.show("exact")
    truth = tallies.n[tallies.a.between(0, 7) & (tallies.b <= 12)].sum()
    assert release.count(A=("-0.5", 7), b=(None, 12)) == pytest.approx([truth] * 3, abs=1e-3)
    assert release.count(a=5).estimate == tallies.n[tallies.a == 5].sum()
    assert release.count(a=(40, 50)).estimate == release.count(a=(1.2, 1.8)).estimate == 0
    assert release.count().estimate == tallies.n.sum()
    for spans in ({"c": (0, 1)}, {"a": (3, 1)}, {"a": "wide"}, {"a": (1, 2, 3)}, {"a": np.nan}):
        with pytest.raises(InputError):
            release.count(**spans)
    drawn = release.sample(seed=0).value_counts()
    assert drawn.to_dict() == tallies[tallies.n > 0].groupby(["a", "b"]).n.sum().to_dict()


def test_a_list_of_rectangles_is_answered_as_each_one_is(towns, tmp_path):
    release = releases.spatial(towns, "lon", "lat", resolution=16, epsilon=1)
    (tmp_path / "asked.csv").write_text("lon_min,lon_max,LAT\n-0.5,1,51..\n0,,\n")
    expected = [
        ["-0.5..1", "51..", *release.count(lon=(-0.5, 1), lat=(51, None))],
        ["0..", "", *release.count(lon=(0, None))],
    ]
    assert release.answer(tmp_path / "asked.csv").to_numpy().tolist() == expected
    with pytest.raises(InputError, match="counts rectangles"):
        release.answer([["lon"]])


def test_a_record_and_a_dry_run_state_the_error(towns):
    options = {"x": "lon", "y": "lat", "method": "ug", "resolution": 8, "epsilon": 0.1}
    foreseen = releases.spatial(towns, dry_run=True, **options).record["expected_error"]
    assert foreseen["error_per_box_95%"] == 30
    assert releases.spatial(towns, **options).record["error"]["bound"] == pytest.approx(30, abs=1)


def test_sums_of_positions_do_not_wrap_round():
    """In 64 bits, the 2^53rd row at the end of a box would move its sum by 2^64."""
    owner, positions = np.zeros((1, 1), int), np.full((1, 1), MAX_POSITION)
    before, after = (
        reveal(position_sums(Records(np.array([[rows]]), (), True, 1), owner, positions, 1))
        for rows in (2**53 - 1, 2**53)
    )
    assert int(after[0]) - int(before[0]) == MAX_POSITION


def test_rows_without_a_coordinate_are_left_out_and_the_top_bound_is_in(ledger):
    frame = pd.DataFrame({"lon": [0, 2.5, 1], "lat": [51, 52, None]})
    data = register(ledger, frame, DEGREES)
    release = releases.spatial(data, "lon", "lat", resolution=16, epsilon=10**5)
    assert release.count().estimate == 2
    assert release.count(lon=(2, None)).estimate == 1


def test_points_follow_the_map(towns, points):
    drawn = releases.spatial(towns, "lon", "lat", resolution=64, epsilon=1, seed=0).sample(seed=0)
    assert len(drawn) == pytest.approx(len(points), abs=60)
    assert np.allclose(drawn.quantile([0.1, 0.3, 0.9]), points.quantile([0.1, 0.3, 0.9]), atol=0.02)


def test_tidying_is_recorded_and_free(towns):
    release = releases.spatial(
        towns, "lon", "lat", method="ug", resolution=32, whole=True, epsilon=1, seed=0
    )
    assert release.table["count"].dtype.kind == "i"
    assert release.table["count"].min() == 0
    assert release.table["count"].sum() == pytest.approx(release.count().estimate, abs=1)
    left = towns.remaining()
    tidied = release.tidy(round_to=5, suppress_below=10)
    assert (tidied.table["count"].dropna() % 5 == 0).all()
    assert tidied.table["count"].min() == 10
    assert any("below 10" in note for note in tidied.record["notes"])
    assert towns.remaining() == left


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": "lon"}, "two different columns"),
        ({"y": "kind"}, "integer or float"),
        ({"y": "open"}, "`min` and `max`"),
        ({"y": "flat"}, "above its `min`"),
        ({"method": "octree"}, "Choose from"),
        ({"resolution": 2049}, "2,048"),
        ({"resolution": 2.5}, "whole number"),
        ({"round_to": 0}, "round_to"),
    ],
)
def test_a_bad_request_spends_nothing(ledger, points, arguments, message):
    more = {
        "kind": {"type": "category", "values": ["shop"]},
        "open": {"type": "float"},
        "flat": {"type": "float", "min": 1, "max": 1},
    }
    data = register(ledger, points[:5].assign(kind="shop", open=1, flat=1), DEGREES | more)
    with pytest.raises(InputError, match=message):
        releases.spatial(data, **{"x": "lon", "y": "lat", **arguments}, epsilon=1)
    assert data.remaining() == 10**6


def test_the_command_writes_boxes_geojson_points_and_a_picture(cli, ledger, points, tmp_path):
    points.to_csv("towns.csv", index=False)
    register(ledger, "towns.csv", DEGREES)
    command = "release spatial places --x lon --y lat --epsilon 1 --resolution 64 --name map"
    command = [*command.split(), "--suppress-below", 3, "--seed", 0]
    assert cli(*command, "--points", "nowhere/points.csv").status == 2
    assert cli(*command, "--points", "points.csv", "--dry-run").status == 0
    assert ledger.dataset("places").remaining() == 10**6
    table = pd.read_csv(StringIO(cli(*command).out))
    files = "--out map.geojson --plot map.svg --points points.csv"
    assert cli(*command, *files.split()).status == 0

    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    counts = [feature["properties"]["count"] for feature in features]
    assert np.allclose(np.array(counts, float), table["count"], equal_nan=True)
    assert None in counts
    west, east, south, north = table.iloc[0, :4]
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    assert features[0]["geometry"] == {"type": "Polygon", "coordinates": [ring]}
    assert "map of 'places' by auto" in (tmp_path / "map.svg").read_text()
    assert list(pd.read_csv("points.csv")) == ["lon", "lat"]
    answer = pd.read_csv(StringIO(cli("answer", "map", "--range", "lon=-1..0.85").out))
    assert answer["count"].item() == pytest.approx((points.lon <= 0.85).sum(), abs=50)
