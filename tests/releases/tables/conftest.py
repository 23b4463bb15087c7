import itertools

import numpy as np
import pandas as pd
import pytest

import dprelease as dp

AREAS = ["N1", "N2", "N3", "S1", "W1", "W2"]
COLUMNS = {
    "area": {"type": "category", "values": AREAS},
    "region": {"type": "category", "from": "area", "prefix": 1, "values": ["N", "S", "W"]},
    "age": {"type": "integer", "min": 0, "max": 19, "label": "Age in years"},
    "sex": {"type": "category", "values": [1, 2], "label": "Sex", "labels": {1: "Male", 2: "=F"}},
    "status": {"type": "category", "values": ["child", "single", "married"]},
    "pay": {"type": "float", "min": 0, "max": 10, "nullable": True},
    "stands_for": {"type": "integer", "min": 1, "max": 40},
}


@pytest.fixture(scope="session")
def frame():
    random, rows = np.random.default_rng(0), 1500
    age = random.binomial(19, 0.45, rows)
    area = random.choice(AREAS, rows, p=[0.4, 0.2, 0.01, 0.2, 0.19, 0])
    return pd.DataFrame(
        {
            "area": area,
            "region": [name[0] for name in area],
            "age": age,
            "sex": random.choice([1, 2], rows),
            "status": np.where(age < 7, "child", random.choice(["single", "married"], rows)),
            "pay": np.where(age < 7, np.nan, random.integers(0, 11, rows)),
            "stands_for": random.integers(1, 41, rows),
        }
    )


@pytest.fixture
def register(ledger, frame):
    numbers = itertools.count()

    def register(rows=frame, delta=1e-3, **schema):
        schema = dp.Schema.from_dict({"unit": "row", "columns": COLUMNS} | schema)
        budget = dp.Budget(epsilon=10**6, delta=delta)
        return ledger.register(f"data{next(numbers)}", rows, schema, budget, public=True)

    return register


@pytest.fixture
def people(register):
    return register()


@pytest.fixture
def folder(tmp_path, frame, cli):
    """The command line's folder, where `people` is registered as private."""
    frame.to_csv(tmp_path / "people.csv", index=False)
    schema = dp.Schema.from_dict({"unit": "row", "columns": COLUMNS})
    budget = dp.Budget(epsilon=10, delta=1e-5)
    dp.Ledger(tmp_path / "dprelease.db").register("people", tmp_path / "people.csv", schema, budget)
    (tmp_path / "spec.yaml").write_text(
        "title: Population\n"
        "tables:\n"
        '  age_sex: {by: [area, "age:0,7,15,19", sex]}\n'
        '  married: {by: [region, status], where: "age >= 7", importance: 2}\n'
        "  nested: {by: [region, area, sex], title: Areas}\n"
        "  pay: {by: ['pay:2']}\n"
        "  method: {by: []}\n"
    )
    return tmp_path
