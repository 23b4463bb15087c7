import io

import openpyxl
import pandas as pd
import pytest

from dprelease import formats
from dprelease.errors import InputError
from dprelease.files import write_whole

LABELS = ["plain", 'a "b", c\nd', "=1+1", "01234"]


def test_csv_keeps_labels_huge_counts_and_times_exactly():
    table = pd.DataFrame(
        {
            "label": LABELS,
            "count": 2**60 + 1,
            "day": pd.Timestamp("2024-02-29"),
            "time": pd.Timestamp("2024-02-29 13:05"),
        }
    )
    back = pd.read_csv(io.BytesIO(formats.to_csv(table)), dtype=str)
    assert back["label"].tolist() == LABELS
    assert back.iloc[0, 1:].tolist() == [str(2**60 + 1), "2024-02-29", "2024-02-29 13:05:00"]


def test_plain_csv_has_no_quotes_and_a_lone_null_is_still_a_row():
    assert formats.to_csv(pd.DataFrame({"a": ["x", None], "b": [1, 2]})) == b"a,b\nx,1\n,2\n"
    assert formats.to_csv(pd.DataFrame({"a": ["x", None]})) == b'a\n"x"\n""\n'


def test_a_workbook_holds_labels_as_text():
    sheet = openpyxl.load_workbook(
        io.BytesIO(formats.to_excel(pd.DataFrame({"=a": LABELS})))
    ).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (t, "s") for t in ["=a", *LABELS]
    ]


def test_a_failed_write_leaves_no_partial_file(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError):
        write_whole(tmp_path / "folder", b"x")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]
