"""Queries that a curator may type by mistake: each is refused for free, or stays private."""

import math
from random import Random

import pandas as pd
import pytest

import dprelease as dp
from dprelease import releases
from dprelease.errors import InputError
from dprelease.sql import running
from dprelease.sql.terms import LONGEST_TEXT
from tests.engines.clinic import make_clinic, make_schema
from tests.privacy.cases.queries import BANDS, asking, on_tables
from tests.privacy.harness import engines_for, order_of
from tests.privacy.neighbours import neighbours
from tests.privacy.replay import replay

pytestmark = pytest.mark.filterwarnings("ignore::dprelease.errors.PrivacyWarning")

EXACT = {"epsilon": 100_000, "method": "laplace"}
BUDGET = dp.Budget(epsilon=1_000_000, delta=1e-4)
OWN = "FROM visits w WHERE w.patient = v.patient"


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    ledger = dp.Ledger(tmp_path_factory.mktemp("clinic") / "ledger.db")
    return ledger.register("clinic", make_clinic(), make_schema(), BUDGET)


@pytest.mark.parametrize(
    "rest",
    [
        "visits a JOIN visits b ON a.day = b.day",
        "visits a JOIN visits b ON a.patient = b.patient OR a.day = 1",
        "visits a JOIN visits b ON a.visit = b.patient",
        "visits a, visits b LEFT JOIN patients c ON a.patient = b.patient",
        "drugs LEFT JOIN prescriptions USING (drug)",
        "prescriptions FULL JOIN drugs USING (drug)",
        "visits WHERE day NOT IN (SELECT day FROM visits WHERE patient = 'p1')",
        f"visits v WHERE day < (SELECT SUM(w.day) {OWN} OR w.day = 1)",
        "visits WHERE day = (SELECT MAX(day) FROM visits)",
        "drugs g WHERE EXISTS (SELECT 1 FROM prescriptions p WHERE p.drug = g.drug)",
        "(SELECT * FROM visits ORDER BY day LIMIT 5)",
        "(SELECT RANK() OVER (PARTITION BY day ORDER BY visit) AS n FROM visits)",
        "(SELECT day FROM visits EXCEPT SELECT age FROM patients)",
        "(SELECT patient, FIRST(day) FROM visits GROUP BY patient)",
        "visits USING SAMPLE 5",
        "visits WHERE RANDOM() < 0.5",
        "visits WHERE CURRENT_SETTING('threads') = 1",
        "READ_CSV('visits.csv')",
        "'visits.csv'",
        # The engine itself cannot run these.
        f"visits v WHERE day < (SELECT SUM(v.day) {OWN})",
        "(SELECT SUM(day) OVER (PARTITION BY patient ORDER BY day "
        "ROWS BETWEEN UNBOUNDED FOLLOWING AND CURRENT ROW) AS n FROM visits)",
    ],
)
def test_a_refusal_is_free(clinic, rest):
    before = clinic.remaining()
    with pytest.raises(InputError):
        releases.query(clinic, f"SELECT COUNT(*) FROM {rest}", epsilon=1)
    assert clinic.remaining() == before


@pytest.mark.parametrize(
    "rest",
    [
        "{} t CROSS JOIN b LEFT JOIN b c ON b.age = t.age AND c.age = t.age",
        "{} t CROSS JOIN b LEFT JOIN b c ON c.age = b.age AND c.age = t.age",
        "{} t JOIN b ON b.age = t.age OR b.rate <> 0",
        "{} t JOIN b ON b.age // 4 = t.age // 4",
        "(SELECT t.age FROM {} t, b) t LEFT JOIN b USING (age)",
    ],
)
def test_a_row_that_meets_many_public_rows_is_not_measured_as_one(rest):
    release = asking(f"COUNT(*) FROM {rest}", tables={"b": BANDS})
    case = on_tables("fan-out", release)[0]
    found = replay(order_of(case, 1), *engines_for(case, neighbours(case, Random(0))))
    assert any(found.reached.values())


@pytest.mark.parametrize(
    "rest",
    [
        "visits v JOIN visits w ON v.patient = w.patient WHERE TRUE",
        f"visits v WHERE 0 <= (SELECT MEDIAN(w.day) {OWN} AND w.day <= v.day)",
        f"visits v WHERE 0 < (SELECT COUNT(DISTINCT w.day) {OWN} AND w.day <= v.day)",
    ],
)
def test_a_unit_whose_pairs_of_rows_could_fill_the_memory_is_left_out(clinic, rest, monkeypatch):
    monkeypatch.setattr(running, "MOST_PAIRS", 15**2)
    sql = f"SELECT COUNT(DISTINCT v.patient) AS n FROM {rest} AND v.patient IN ('p0', 'p1')"
    assert releases.query(clinic, sql, epsilon=1000, method="laplace").table["n"].tolist() == [1]


def test_a_text_cannot_be_doubled_until_it_fills_the_memory(clinic):
    sql = "SELECT patient || ' is a patient' AS t FROM patients"
    for _ in range(3):
        sql = f"SELECT CONCAT({', '.join('t' * 10)}) AS t FROM ({sql})"
    sql = f"SELECT COUNT(*) AS n FROM ({sql}) WHERE LENGTH(t) = {LONGEST_TEXT}"
    assert releases.query(clinic, sql, **EXACT).table["n"].tolist() == [40]


def test_names_and_texts_stay_what_they_are(clinic):
    sql = (
        """SELECT COUNT(*) AS "a"" FROM t0; --{0}" FROM patients WHERE patient = '{0}'' OR 1 --\'"""
    )
    assert releases.query(clinic, sql, **EXACT).table['a" FROM t0; --{0}'].tolist() == [0]


def test_one_units_sign_of_zero_does_not_show_in_a_key(ledger):
    schema = dp.Schema(unit="row", columns={"x": {"type": "float"}})
    data = ledger.register("d", pd.DataFrame({"x": [-1.0] + [1.0] * 9}), schema, BUDGET)
    found = releases.query(data, "SELECT x * 0 AS k FROM d GROUP BY 1", delta=1e-6, **EXACT)
    assert [math.copysign(1, key) for key in found.table["k"]] == [1]
