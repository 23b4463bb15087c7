"""A derived column counts the same in a table set as anywhere else, however codes are spelled."""

import pandas as pd
import pytest

from dprelease import releases
from dprelease.releases.tables.nesting import find_nesting


def columns(code, states):
    state = {"type": "category", "from": "code", "prefix": 2, "values": states, "other": "rest"}
    return {"code": code, "state": state}


@pytest.mark.parametrize(
    ("code", "states", "written"),
    [
        ({"type": "integer", "min": 100, "max": 1099}, ["01", "10"], ["0101", "0101", "1001"]),
        ({"type": "integer", "min": 100, "max": 299}, ["01", "02"], ["0101", "0101", "0201"]),
        ({"type": "integer", "min": 0, "max": 125}, [10, 12], ["010", "012", "100"]),
    ],
)
def test_zeros_in_front_move_nobody_to_another_area(register, code, states, written):
    data = register(pd.DataFrame({"code": written}), columns=columns(code, states))
    book = releases.tables(data, {"tables": {"a": "code", "b": "state"}}, epsilon=1e5, seed=0)
    alone = releases.histogram(data, "state", epsilon=1e5, method="flat", seed=0)
    assert book.tables["b"]["count"].tolist() == alone.table["count"].tolist()


def test_numbers_of_one_length_still_nest(register):
    listed = columns({"type": "integer", "min": 100, "max": 299}, [10, 11, 25])
    schema = register(pd.DataFrame({"code": [100]}), columns=listed).schema
    assert list(find_nesting(list(schema.columns.values()))) == ["state"]
