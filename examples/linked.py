"""Ordinary SQL on a made-up clinic's patients, visits and prescriptions, with no bound to guess."""

import numpy as np
import pandas as pd

import dprelease as dp
from dprelease import releases

random = np.random.default_rng(0)
patients = pd.DataFrame({"patient": range(5000), "age": random.integers(0, 100, 5000)})
visits = pd.DataFrame({"patient": patients.patient.repeat(random.geometric(0.25, 5000))})
visits["visit"] = range(len(visits))
visits["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
    random.integers(0, 366, len(visits)), "D"
)
drugs = pd.DataFrame({"drug": ["aspirin", "insulin", "statin"], "price": [1.5, 30.0, 8.0]})
prescriptions = pd.DataFrame({"visit": visits.visit.repeat(random.poisson(0.8, len(visits)))})
prescriptions["drug"] = random.choice(drugs.drug, len(prescriptions))
prescriptions["packs"] = random.geometric(0.5, len(prescriptions))

schema = dp.Schema(
    unit={"column": "patient"},
    tables={
        "patients": {
            "key": "patient",
            "columns": {"age": {"type": "integer", "min": 0, "max": 99}},
        },
        "visits": {
            "key": "visit",
            "columns": {"day": {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}},
        },
        "prescriptions": {
            "parent": {"table": "visits", "by": "visit"},
            "columns": {"drug": {"type": "text"}, "packs": {"type": "integer"}},
        },
        "drugs": {"public": True},
    },
)
tables = {"patients": patients, "visits": visits, "prescriptions": prescriptions, "drugs": drugs}
clinic = dp.Ledger("linked.db").register("clinic", tables, schema, dp.Budget(epsilon=3))

QUERIES = {
    "What each drug costs for the old": """
        SELECT drugs.drug, SUM(packs * price) AS cost
        FROM patients JOIN visits USING (patient) JOIN prescriptions USING (visit)
        JOIN drugs ON drugs.drug = prescriptions.drug
        WHERE age >= 65 GROUP BY 1 ORDER BY cost DESC""",
    "Visits with no prescription": """
        SELECT QUARTER(day) AS quarter, COUNT(*) AS visits FROM visits v
        WHERE NOT EXISTS (SELECT * FROM prescriptions p WHERE p.visit = v.visit) GROUP BY 1""",
    "How often patients come": """
        WITH each AS (SELECT patient, COUNT(*) AS n FROM visits GROUP BY patient)
        SELECT LEAST(n, 5) AS visits, 100 * COUNT(*) / SUM(COUNT(*)) OVER () AS percent
        FROM each GROUP BY 1""",
}
for title, sql in QUERIES.items():
    release = releases.query(clinic, sql, epsilon=1)
    print(title, release.table.round(1), *release.record["notes"], sep="\n", end="\n\n")

try:
    releases.query(clinic, "SELECT patient, COUNT(*) FROM visits GROUP BY patient", epsilon=1)
except dp.InputError as refusal:
    print("Refused, at no cost:", refusal)
