import itertools

import duckdb
import numpy as np
import pandas as pd
import pytest

from dprelease.errors import InputError
from dprelease.predicate import impossible_rules, parse_predicate, parse_rule
from dprelease.schema import Schema

HOUR = {"type": "integer", "min": 0, "max": 3}
COLUMNS = {
    "arrive": HOUR,
    "leave": HOUR | {"nullable": True},
    "ward": {"type": "category", "values": ["a", "b"]},
}
SCHEMA = Schema.from_dict({"unit": "row", "columns": COLUMNS})
ROWS = list(itertools.product(range(4), [0, 1, 2, 3, None], range(2)))


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("leave < arrive", lambda a, b, w: b is not None and b < a),
        ("NOT leave < arrive", lambda a, b, w: b is not None and b >= a),
        ("arrive <> leave OR ward = 'b'", lambda a, b, w: (b is not None and b != a) or w == 1),
        ("leave > 1 AND ward = 'a'", lambda a, b, w: b is not None and b > 1 and w == 0),
    ],
)
def test_a_rule_and_its_complement_divide_the_rows(text, holds):
    rows = pd.DataFrame(ROWS, columns=list(COLUMNS)).astype("Int64")
    values = {name: rows[name].fillna(0).to_numpy(np.int64) for name in rows}
    nulls = {"leave": rows["leave"].isna().to_numpy()}
    rule, expected = parse_rule(text, SCHEMA), np.array([holds(*row) for row in ROWS])
    for predicate, truth in ((rule, expected), (~rule, ~expected)):
        assert (predicate.mask(values, nulls) == truth).all()
        found = duckdb.from_df(rows).select(predicate.sql('"{}"'.format, repr)).fetchall()
        assert [row[0] for row in found] == truth.tolist()
        assert parse_rule(predicate.text, SCHEMA) == predicate


def test_only_a_rule_compares_columns_and_only_like_with_like():
    assert parse_rule("leave < arrive", SCHEMA).columns == {"leave", "arrive"}
    with pytest.raises(InputError, match="read as a column"):
        parse_predicate("leave < arrive", SCHEMA)
    with pytest.raises(InputError, match="cannot be compared"):
        parse_rule("ward < arrive", SCHEMA)


@pytest.mark.parametrize(("text", "message"), [("age < 3", "no column"), ("arrive < 9", "every")])
def test_a_faulty_rule_of_the_schema_is_named(text, message):
    schema = Schema.from_dict({"unit": "row", "columns": COLUMNS, "impossible": [text]})
    with pytest.raises(InputError, match=f"impossible: '{text}'.*{message}"):
        impossible_rules(schema)
