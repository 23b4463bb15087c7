import dprelease as dp
from dprelease import releases


def test_a_weighted_table_set_with_a_rule_comes_from_sums_alone(spark, ledger):
    frame = spark.range(60).selectExpr("id % 3 AS arrive", "id % 2 + 1 AS leave", "2.5 AS w")
    hour = {"type": "integer", "min": 0, "max": 2}
    columns = {"arrive": hour, "leave": hour, "w": {"type": "float", "min": 0, "max": 4}}
    schema = {"columns": columns, "survey_weight": "w", "impossible": ["leave < arrive"]}
    data = ledger.register("d", frame, dp.Schema(unit="row", **schema), dp.Budget(epsilon=1000))
    spec = {"tables": {"both": ["arrive", "leave"], "all": []}}
    release = releases.tables(data, spec, epsilon=1000)
    assert release.table["count"].tolist() == [0, 25, 25, 0, 25, 25, 0, 0, 25, 125]
