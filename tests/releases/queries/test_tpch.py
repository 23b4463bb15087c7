"""TPC-H's queries as typed, with the customer as the unit and no bound given."""

import duckdb
import pytest

import dprelease as dp
from tests import tpch

pytestmark = pytest.mark.filterwarnings("ignore:Epsilon .* is above")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tpch.generate(tmp_path_factory.mktemp("tpch"), 0.01)


@pytest.fixture(scope="module")
def shop(folder, tmp_path_factory):
    ledger = dp.Ledger(tmp_path_factory.mktemp("ledger") / "ledger.db")
    budget = dp.Budget(epsilon=10**6, delta=1e-3)
    return ledger.register("tpch", folder, dp.Schema.load(tpch.SCHEMA), budget, public=True)


@pytest.fixture(scope="module")
def exact(folder):
    database = duckdb.connect()
    for path in folder.glob("*.parquet"):
        database.read_parquet(str(path)).create_view(path.stem)
    return lambda sql: database.sql(sql).df()


@pytest.mark.parametrize("number", tpch.ANSWERED)
def test_a_query_agrees_with_duckdb(shop, answer, exact, number):
    found, expected = answer(shop, tpch.QUERIES[number]), exact(tpch.QUERIES[number])
    figures = [name for name in expected if f"{name}_low" in found]
    keys = [name for name in expected if name not in figures]
    assert list(found)[: expected.shape[1]] == list(expected)
    assert figures
    assert len(expected)
    both = found.merge(
        expected, "outer" if keys else "cross", keys or None, suffixes=("", "_exact")
    )
    lacking = both[both[figures[0]].isna()]
    if number == 13:  # its keys are found privately, so one that a single customer has is left out
        assert (lacking.custdist_exact == 1).all()
    else:
        assert lacking.empty
    for name in figures:
        shown = both.drop(lacking.index)
        real = shown[f"{name}_exact"].notna()
        assert shown[name][real].tolist() == pytest.approx(
            shown[f"{name}_exact"][real].tolist(), rel=1e-3, abs=1e-4
        )
        if not name.startswith("avg"):  # a listed group with no rows
            assert (shown[name][~real].abs() <= 1e-3 * expected[name].abs().max()).all()


@pytest.mark.parametrize("number", tpch.LISTING_PEOPLE)
def test_a_query_that_lists_people_is_refused_for_free(shop, number):
    with pytest.raises(dp.InputError, match=r"GROUP BY \w+ .*Aggregate across units"):
        dp.releases.query(shop, tpch.QUERIES[number], epsilon=1)
    assert shop.remaining() == 10**6
