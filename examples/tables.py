"""Five tables of the Adult census data that add up, as a workbook and as a folder of CSV files."""

import dprelease as dp
from dprelease import releases
from dprelease.demo import ADULT, ADULT_SCHEMA

schema = dp.Schema.load(ADULT_SCHEMA).to_dict()
schema["columns"]["income"] |= {"label": "Income", "labels": {"<=50K": "Up to $50,000"}}
schema["impossible"] = ["relationship = 'Husband' AND marital_status = 'Never-married'"]
ledger = dp.Ledger("tables.db")
budget = dp.Budget(epsilon=2, delta=1e-6)
adult = ledger.register("adult", ADULT, dp.Schema.from_dict(schema), budget)

spec = {
    "title": "Adults in the 1994 census",
    "tables": {
        "age_sex": {"by": ["age:17,25,45,65,90", "sex"], "importance": 2},
        "years": {"by": ["age"], "title": "Single years of age"},
        "schooling": {"by": ["education", "sex", "income"]},
        "families": {"by": ["marital_status", "relationship"]},
        "older": {"by": ["race", "income"], "where": "age >= 65"},
    },
    "known": [{"count": 48842}],  # in the data set's own description
}

preview = releases.tables(adult, spec, epsilon=1, margin=10, dry_run=True)
print(preview)

book = releases.tables(adult, spec, epsilon=1, name="census")
book.save("census.xlsx")
book.save("census")
book.plot("census.png")
print(book.tables["age_sex"])
for name in ("age_sex", "schooling"):
    print(name, book.tables[name].groupby("sex")["count"].sum().to_dict())
