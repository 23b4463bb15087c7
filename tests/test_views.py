"""A view stands in for a table."""

import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.errors import InputError
from dprelease.schema import Schema
from tests.engines.clinic import make_clinic, make_schema

pytestmark = pytest.mark.filterwarnings("ignore:Epsilon .* is above")

CLINIC = make_clinic()
VIEWS = {
    "visit_counts": "SELECT patient, COUNT(*) AS visits FROM visits GROUP BY patient",
    "dear": "SELECT day, p.drug FROM prescriptions p JOIN visits v ON visit_id = visit "
    "JOIN drugs d ON d.drug = p.drug WHERE price > 1",
}


def register(folder, data=CLINIC, views=VIEWS):
    fields = make_schema(views=views).to_dict()
    fields["tables"]["drugs"] = {"public": True}
    return dp.Ledger(folder / "l.db").register("c", data, Schema(**fields), dp.Budget(10**6))


def counts(data, by, **terms):
    return releases.histogram(data, [by], epsilon=10**5, **terms).table["count"].round().tolist()


def test_a_release_reads_a_summary_of_each_unit_or_a_join_to_a_public_table(tmp_path):
    data = register(tmp_path)
    sizes = CLINIC["visits"].groupby("patient").size()
    found = counts(data.table("visit_counts"), "visits:0,3,100", max_rows=1)
    assert found == [(sizes < 3).sum(), (sizes >= 3).sum()]
    drugs = CLINIC["prescriptions"].drug.value_counts()
    assert counts(data.table("dear"), "drug", name="dear") == [0, drugs["b"], drugs["c"]]
    release = dp.Ledger(tmp_path / "l.db").show("dear")
    assert [public["name"] for public in release.record["public_inputs"]] == ["drugs"]
    assert dp.evaluate(data, release).measures


def test_filters_on_a_view_never_share_an_epsilon(tmp_path):
    dear = register(tmp_path).table("dear")
    counts(dear.where("day < 10"), "day")
    assert dear.where("day >= 10").remaining() == 9 * 10**5


def test_a_view_across_units_stops_registration(tmp_path):
    with pytest.raises(InputError, match="view"):
        register(tmp_path, views={"days": "SELECT day, COUNT(*) AS n FROM visits GROUP BY day"})


def test_the_rows_that_a_unit_keeps_of_a_view_depend_on_no_other_unit(tmp_path):
    rows = pd.DataFrame({"who": [n // 5 for n in range(100)], "x": range(100)})
    schema = Schema(
        unit={"column": "who"},
        columns={"x": {"type": "integer", "min": 0, "max": 99}},
        views={"doubled": "SELECT 2 * x AS y FROM data"},
    )

    def kept(name, frame):
        data = dp.Ledger(tmp_path / name).register("data", frame, schema, dp.Budget(1))
        return set(data.table("doubled").bounded(1).private_rows().y)

    everyone = kept("all.db", rows)
    assert len(everyone) == 20
    assert kept("fewer.db", rows[5:]) == {y for y in everyone if y >= 10}
