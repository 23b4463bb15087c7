"""A small linked data set: patients, their visits, the visits' prescriptions, and public drugs."""

import numpy as np
import pandas as pd

from dprelease.schema import Schema


def make_clinic(patients=40, seed=0):
    """Patient p0 has far more rows than any other. No two prescriptions cost the same."""
    random = np.random.default_rng(seed)
    who = np.array([f"p{number}" for number in range(patients)])
    visitors = np.concatenate([np.repeat(who[0], 20), random.choice(who, 3 * patients)])
    size = 2 * len(visitors)
    return {
        "patients": pd.DataFrame({"patient": who, "age": random.integers(0, 101, patients)}),
        "visits": pd.DataFrame(
            {
                "visit": np.arange(len(visitors)),
                "patient": visitors,
                "day": random.integers(0, 31, len(visitors)),
            }
        ),
        "prescriptions": pd.DataFrame(
            {
                "visit_id": random.integers(0, len(visitors), size),
                "drug": random.choice(list("abc"), size),
                "cost": np.arange(size) / 4,
            }
        ),
        "drugs": pd.DataFrame({"drug": list("abc"), "price": [1, 10, 100]}),
    }


def make_schema(max_rows=None, **more):
    drugs = {"drug": {"type": "text"}, "price": {"type": "integer"}}
    tables = {
        "patients": {"key": "patient", "columns": {"age": _whole(100)}},
        "visits": {"key": "visit", "columns": {"day": _whole(30)}},
        "prescriptions": {
            "parent": {"table": "visits", "by": "visit_id"},
            "columns": {
                "drug": {"type": "category", "values": list("abc")},
                "cost": {"type": "float"},
            },
        },
        "drugs": {"public": True, "columns": drugs},
    }
    return Schema(unit={"column": "patient", "max_rows": max_rows}, tables=tables, **more)


def _whole(most):
    return {"type": "integer", "min": 0, "max": most}
