"""Rules that the rows keep are found without being told, and patterns with exceptions are not."""

import numpy as np
import pandas as pd
import pytest

from dprelease import releases

COUNT = 20_000
OPTIONS = {"epsilon": 1, "delta": 1e-6, "seed": 0}


def whole(most, **more):
    return {"type": "integer", "min": 0, "max": most, **more}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_a_threshold_and_an_order_are_found_and_noted(register, random):
    age, family = random.integers(0, 80, COUNT), random.integers(1, 9, COUNT)
    status = np.where(age < 15, None, random.choice(["single", "married"], COUNT))
    frame = pd.DataFrame(
        {"age": age, "status": status, "family": family, "children": random.integers(0, family)}
    )
    statuses = {"type": "category", "values": ["single", "married"], "nullable": True}
    columns = {"age": whole(99), "status": statuses, "family": whole(9), "children": whole(9)}
    release = releases.synthetic(register(frame, columns, delta=0.1), **OPTIONS)
    for table in (release.table, release.sample(seed=0)):
        assert (table["status"].isna() == (table["age"] < 15)).all()
        assert (table["children"] < table["family"]).all()
        assert table["status"].isna().mean() == pytest.approx(15 / 80, abs=0.01)
    assert any("'age' with 'status'" in note for note in release.record["notes"])


def test_a_column_that_another_decides_follows_it(register, random):
    densities = random.uniform(10, 50_000, 12).round(1)
    area = random.integers(0, 12, COUNT)
    frame = pd.DataFrame({"area": area, "density": densities[area]})
    columns = {
        "area": {"type": "category", "values": list(range(12))},
        "density": {"type": "float", "min": 0, "max": 60_000, "decimals": 1},
    }
    table = releases.synthetic(register(frame, columns), epsilon=1, seed=0).table
    error = (table["density"] - densities[table["area"]]).abs()
    assert error.max() < 1000, error.groupby(table["area"]).max()
    assert error.median() == 0


def test_a_small_group_that_stands_above_the_noise_is_not_ruled_out(register, random):
    one = random.integers(0, 2, COUNT)
    frame = pd.DataFrame({"a": one, "b": one ^ (np.arange(COUNT) < 600)})
    data = register(frame, {"a": whole(1), "b": whole(1)})
    table = releases.synthetic(data, epsilon=2, seed=0).table
    assert (table["a"] != table["b"]).mean() == pytest.approx(0.03, abs=0.005)


def test_unrelated_columns_have_no_rules(register, random):
    frame = pd.DataFrame(random.integers(0, 6, (COUNT, 3)), columns=list("abc"))
    data = register(frame, dict.fromkeys("abc", whole(5)))
    release = releases.synthetic(data, epsilon=1, seed=0)
    assert len(release.table.drop_duplicates()) >= 6**3
    assert not any("as if impossible" in note for note in release.record["notes"])
