import numpy as np
import pandas as pd

import dprelease as dp
from dprelease import releases


def test_a_clustered_fit_and_a_curve_are_those_of_one_machine(spark, ledger):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"person": np.arange(600) % 200, "x": random.integers(0, 9, 600)})
    rows = rows.assign(y=rows["x"] + random.integers(0, 9, 600), died=np.arange(600) % 2)
    columns = {name: {"type": "integer", "min": 0, "max": int(rows[name].max())} for name in rows}
    schema = dp.Schema(unit={"column": "person", "max_rows": 3}, columns=columns)
    found = []
    for name, source in {"cluster": spark.createDataFrame(rows), "local": rows}.items():
        data = ledger.register(name, source, schema, dp.Budget(10**5), public=True).where("x > 0")
        fit = releases.regression(data, "y ~ x", epsilon=10**4, seed=0)
        found.append((fit.table, releases.survival(data, "y", "died", epsilon=9, seed=0).table))
    for on_spark, local in zip(*found, strict=True):
        pd.testing.assert_frame_equal(on_spark, local)
