"""The rule by which a unit keeps its rows, which every engine shares."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dprelease.engines import load
from dprelease.engines.base import Limits, RowCount
from dprelease.engines.bounding import _sort
from dprelease.engines.hashing import hash_identifiers, hash_text
from dprelease.errors import InputError
from dprelease.schema import Schema
from tests.engines.reference import ALWAYS, as_dict, kept_rows, make_schema, make_visits

NUMBER = {"type": "integer", "min": 0, "max": 1000}
seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
rows = st.lists(st.tuples(*(st.integers(0, top) for top in (3, 3, 2, 5))), max_size=25)


def numbers_schema(limit=3, weight=None, **unit):
    columns = {"id": NUMBER, "x": NUMBER, "t": NUMBER}
    unit = {"column": "id", "max_rows": limit, **unit}
    return Schema.from_dict({"unit": unit, "columns": columns, "weight": weight})


def frame_of(rows):
    return pd.DataFrame(rows, columns=["id", "x", "t", "n"], dtype=int)


def keep(frame, schema):
    return kept_rows(load(frame, schema), schema)


@seeded
@given(rows, st.sampled_from([None, "t"]))
def test_removing_a_unit_changes_no_other(rows, first_by):
    frame, schema = frame_of(rows), numbers_schema(weight="n", first_by=first_by)
    others = {row: count for row, count in keep(frame, schema).items() if row[0] != 0}
    assert keep(frame[frame.id != 0][::-1], schema) == others


@seeded
@given(rows, st.sampled_from([None, "t"]))
def test_a_weight_is_the_same_as_repeating_the_row(rows, first_by):
    frame = frame_of(rows)
    weighted, plain = (numbers_schema(weight=weight, first_by=first_by) for weight in ("n", None))
    repeated = frame.loc[frame.index.repeat(frame.n)]
    assert keep(frame, weighted) == keep(repeated, plain)
    assert load(frame, weighted).fingerprint() == load(repeated, plain).fingerprint()


@seeded
@given(rows)
def test_later_rows_never_displace_earlier_ones(rows):
    frame, schema = frame_of(rows), numbers_schema(first_by="t")
    early = {row: count for row, count in keep(frame, schema).items() if row[2] < 2}
    assert early == keep(frame[frame.t < 2], schema)


def test_rare_and_common_values_are_kept_in_proportion():
    units = 4000
    frame = pd.DataFrame({"who": np.repeat(np.arange(units), 20), "x": ([0] * 18 + [1, 2]) * units})
    schema = Schema.from_dict({"unit": {"column": "who", "max_rows": 10}, "columns": {"x": NUMBER}})
    engine, axes = load(frame, schema), [schema.column("x")]
    for limits, share in ((None, 10 / 20), (Limits(rows_per_group=3, axes=0), 3 / 20)):
        counts = as_dict(engine.sums(ALWAYS, axes, [RowCount()], limits))
        for value in (1, 2):  # five standard deviations
            assert counts[value,][0] == pytest.approx(units * share, abs=2.5 * units**0.5)


def test_a_limit_on_groups_does_not_favour_large_ones():
    units = 3000
    frame = pd.DataFrame({"who": np.repeat(np.arange(units), 9), "x": ([0] * 8 + [1]) * units})
    frame["t"] = frame.index % 9
    unit = {"column": "who", "max_rows": 9}
    schema = Schema.from_dict({"unit": unit, "columns": {"x": NUMBER, "t": NUMBER}})
    found = load(frame, schema).sums(ALWAYS, [schema.column("x")], [RowCount()], Limits(groups=1))
    assert as_dict(found)[1,][0] == pytest.approx(units / 2, abs=2.5 * units**0.5)


def test_the_choice_is_fixed_across_processes_and_releases():
    """Ledgers rely on these values: see `dprelease.engines.hashing`."""
    script = """
import pandas as pd
from dprelease.engines import load
from dprelease.predicate import Predicate
from dprelease.schema import Schema
columns = {"x": {"type": "integer"}, "town": {"type": "text"}}
schema = Schema.from_dict({"unit": {"column": "id", "max_rows": 5}, "columns": columns})
engine = load(pd.DataFrame({"id": "ann", "town": "Newcastle", "x": range(10)}), schema)
print(engine.fingerprint(), *engine.records(Predicate.ALWAYS, ["x"]).columns["x"])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "08e628f2ed7834e8 5 3 7 4 8"


def test_buckets_and_spilling_change_nothing(monkeypatch, tmp_path):
    visits = make_visits(people=200)
    schema = make_schema({"column": "who", "max_rows": 3}, weight="times", append_only="seen")
    whole = load(visits, schema)
    monkeypatch.setattr("dprelease.reading.source.BATCH_ROWS", 64)
    monkeypatch.setattr("dprelease.engines.embedded.BUCKETS", 8)
    monkeypatch.setattr("dprelease.engines.spill.MEMORY_BYTES", 4000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    expected = kept_rows(whole, schema)
    spilled = load(visits, schema)
    assert kept_rows(spilled, schema) == expected
    assert (spilled.fingerprint(), spilled.findings()) == (whole.fingerprint(), whole.findings())
    assert spilled.extends(load(visits[visits.seen < "2024-02"], schema).fingerprint())
    table = spilled.records(ALWAYS, ["who"])
    assert len(set(zip(table.unit, table.columns["who"], strict=True))) == table.unit[-1] + 1
    assert spilled._rows.spilled
    assert not list(tmp_path.iterdir())


def test_records_hold_each_units_rows_together_in_an_order_of_its_own():
    visits, schema = make_visits(), make_schema({"column": "who", "max_rows": 5})
    table = load(visits, schema).records(ALWAYS, ["who", "huge"])
    assert set(np.diff(table.unit, prepend=0)) == {0, 1}
    assert table.unit[-1] + 1 == visits.who.nunique()
    assert visits.huge[table.position].astype(int).tolist() == table.columns["huge"].tolist()
    alone = load(visits[visits.who == "0"][::-1], schema).records(ALWAYS, ["huge"])
    among_others = table.columns["huge"][table.columns["who"] == "0"]
    assert alone.columns["huge"].tolist() == among_others.tolist()


def test_rows_whose_hashes_nearly_tie_are_still_sorted():
    order, _, _ = _sort(np.array([1, 0, 0, 0]), np.array([0, 3, 1, 2], dtype=np.uint64))
    assert order.tolist() == [2, 3, 1, 0]


@seeded
@given(st.lists(st.text(max_size=20), unique=True))
def test_a_texts_hash_depends_on_that_text_alone(texts):
    together = hash_text(pa.array(["pad", *texts], pa.string()).slice(1)).tolist()
    assert together == [hash_text(pa.array([text]))[0] for text in texts]
    assert len(set(together)) == len(texts)


def test_identifiers_are_compared_as_written_in_any_format():
    ids = [0, 7, -7, 10**18 - 1, 10**18, 2**63 - 1]
    as_text = hash_identifiers(pa.array(list(map(str, ids))))
    assert hash_identifiers(pa.array(ids)).tolist() == as_text.tolist()
    schema = Schema.from_dict({"unit": {"column": "id", "max_rows": 1}, "columns": {"x": NUMBER}})
    frame = pd.DataFrame({"id": [7, "7", " 7.0", 7.0, "007", "a", "A"], "x": 1})
    assert load(frame, schema).findings().units == 4


def test_clamping_the_units_column_does_not_merge_units():
    frame = frame_of([(5000, 1, 1, 1), (6000, 1, 1, 1)])
    assert keep(frame, numbers_schema(limit=1)) == {(1000, 1, 1): 2}


def test_a_period_unit_starts_afresh_in_each_local_month():
    time = {"type": "datetime", "min": "2024-01-01", "max": "2024-02-29", "timezone": "Asia/Tokyo"}
    unit = {"column": "id", "max_rows": 1, "per": "month", "time": "t"}
    schema = Schema.from_dict({"unit": unit, "columns": {"t": time}})
    frame = pd.DataFrame({"id": 1, "t": ["2024-01-05", "2024-01-31 23:59", "2024-01-31 15:00Z"]})
    findings = load(frame, schema).findings()
    assert (findings.units, findings.rows_cut) == (2, 1)
    with pytest.raises(InputError, match=r"row 1, column 't'.*would merge two units"):
        load(frame.assign(t="2024-03-01"), schema)


def test_repeated_edges_keep_the_same_row_in_any_order():
    unit, columns = {"node": ["id", "x"]}, {"id": NUMBER, "x": NUMBER, "t": NUMBER}
    schema = Schema.from_dict({"unit": unit, "columns": columns})
    frame = frame_of([(1, 2, t, 1) for t in range(5)] + [(2, 1, 9, 1)])
    assert len(keep(frame, schema)) == 1
    assert keep(frame, schema) == keep(frame[::-1], schema)
    with pytest.raises(InputError, match="'1001' is outside 0 to 1000"):
        load(frame.assign(x=1001), schema)


def test_a_change_to_the_rule_changes_the_fingerprint():
    frame = frame_of([(1, x, x, 1) for x in range(9)])
    plain, ordered = (load(frame, numbers_schema(first_by=by)) for by in (None, "t"))
    assert plain.fingerprint() != ordered.fingerprint()
