"""Stata, SPSS and SAS."""

import pandas as pd
import pyreadstat
import pytest
import yaml

from dprelease.errors import InputError
from dprelease.reading import draft_schema
from tests.reading.rows import read

NUMBER = {"type": "float", "min": 0, "max": 100, "nullable": True}


@pytest.fixture(params=["dta", "sav"])
def survey(request, tmp_path):
    """Its last two people gave no sex and no age, for different reasons."""
    path = tmp_path / f"survey.{request.param}"
    refused, unknown = ("a", "b") if request.param == "dta" else (-9, 98)
    frame = pd.DataFrame({"sex": [1, 2, refused, unknown], "age": [30, 90, refused, unknown]})
    terms = {
        "column_labels": {"sex": "Sex at birth"},
        "variable_value_labels": {
            "sex": {1: "Male", 2: "Female", 3: "Other", refused: "Refused"},
            "age": {90: "90 or more"},
        },
    }
    if request.param == "dta":
        missing = {name: ["a", "b"] for name in frame}
        pyreadstat.write_dta(frame, path, missing_user_values=missing, **terms)
    else:
        missing = {name: [-9, {"lo": 98, "hi": 99}] for name in frame}
        pyreadstat.write_sav(frame, path, missing_ranges=missing, **terms)
    return path


def test_missing_codes_are_never_numbers(survey):
    assert read(survey, {"age": NUMBER}) == [(30,), (90,), (None,), (None,)]


def test_a_category_may_list_codes_or_labels(survey):
    def column(*values):
        found = read(survey, {"sex": {"type": "category", "values": values, "nullable": True}})
        return [cell for (cell,) in found]

    assert column(1, 2) == [1, 2, None, None]
    assert column("female", "male", "refused") == ["male", "female", "refused", None]


def test_the_draft_takes_the_code_book(survey):
    sex, age = yaml.safe_load(draft_schema(survey, unit="row"))["columns"].values()
    assert sex == {
        "type": "category",
        "values": ["1", "2", "3"],
        "nullable": True,
        "missing": [".a"] if survey.suffix == ".dta" else ["-9", "98", "99"],
        "label": "Sex at birth",
        "labels": {"1": "Male", "2": "Female", "3": "Other"},
        "from_data": "unconfirmed",
    }
    assert (age["type"], age["max"], age["labels"]) == ("integer", 90, {"90": "90 or more"})


@pytest.mark.parametrize(
    ("shown", "number", "day"),
    [
        ("%tdDD/NN/CCYY", 21915, "2020-01-01"),
        ("%tm", 722, "2020-03-01"),
        ("%tq", -1, "1959-10-01"),
        ("%tw", 3121, "2020-01-08"),
    ],
)
def test_stata_s_dates(tmp_path, shown, number, day):
    frame = pd.DataFrame({"d": [number]})
    pyreadstat.write_dta(frame, tmp_path / "d.dta", variable_format={"d": shown})
    assert read(tmp_path / "d.dta", {"d": {"type": "date"}}) == [(pd.Timestamp(day),)]


def test_stata_s_floats_in_several_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("dprelease.reading.labelled.BATCH_CELLS", 1)
    pd.DataFrame({"x": [0.1, 0.7, None, 0.9]}, dtype="float32").to_stata(tmp_path / "x.dta")
    assert read(tmp_path / "x.dta", {"x": NUMBER}) == [(0.1,), (0.7,), (None,), (0.9,)]


@pytest.mark.parametrize("suffix", ["dta", "sav", "sas7bdat", "xpt"])
def test_a_damaged_file_is_bad_input(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text("x\n1\n" * 200)
    with pytest.raises(InputError, match=f"Cannot read .*a.{suffix}"):
        read(tmp_path / f"a.{suffix}", {"x": NUMBER})


def test_the_draft_leaves_out_labels_that_were_made_from_names(tmp_path):
    names = pd.Categorical([f"Person {number}" for number in range(60)])
    towns = pd.Categorical(["Ayr", "Bath"] * 30)
    pd.DataFrame({"name": names, "town": towns}).to_stata(tmp_path / "a.dta", write_index=False)
    draft = draft_schema(tmp_path / "a.dta", unit="row")
    assert ("Person" in draft, "Bath" in draft, "labels are left out" in draft) == (
        False,
        True,
        True,
    )
