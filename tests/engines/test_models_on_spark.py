import numpy as np
import pandas as pd

import dprelease as dp
from dprelease import releases


def test_a_clustered_fit_is_that_of_one_machine(spark, ledger):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"person": np.arange(600) % 200, "x": random.integers(0, 9, 600)})
    rows = rows.assign(y=rows["x"] + random.integers(0, 9, 600))
    columns = {name: {"type": "integer", "min": 0, "max": int(rows[name].max())} for name in rows}
    schema = dp.Schema(unit={"column": "person", "max_rows": 3}, columns=columns)
    found = []
    for name, source in {"cluster": spark.createDataFrame(rows), "local": rows}.items():
        data = ledger.register(name, source, schema, dp.Budget(10**5), public=True).where("x > 0")
        found.append(releases.regression(data, "y ~ x", epsilon=10**4, seed=0).table)
    pd.testing.assert_frame_equal(*found)
