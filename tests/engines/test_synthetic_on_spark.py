import pandas as pd

import dprelease as dp
from dprelease import releases

COLUMNS = {
    "a": {"type": "integer", "min": 0, "max": 4},
    "b": {"type": "category", "values": ["x", "y"], "nullable": True},
}


def test_a_synthetic_table_is_the_same_from_sums_on_spark(spark, ledger):
    rows = [(n % 5, [None, "x", "y"][n % 5 % 3], 1 + n % 2) for n in range(400)]
    schema, made = dp.Schema(unit="row", columns=COLUMNS, weight="w"), []
    sources = spark.createDataFrame(rows, list("abw")), pd.DataFrame(rows, columns=list("abw"))
    for name, source in zip("st", sources, strict=True):
        data = ledger.register(name, source, schema, dp.Budget(epsilon=5), public=True)
        made.append(releases.synthetic(data.where("a > 0"), epsilon=5, seed=0).table)
    assert made[0].equals(made[1])
    assert set(made[0].groupby("a")["b"].value_counts().nlargest(3).index) == {
        (1, "x"), (2, "y"), (4, "x"),
    }  # fmt: skip
