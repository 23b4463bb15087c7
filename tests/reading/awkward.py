"""A table of awkward but ordinary values, and what releases must make of it from any source."""

import uuid
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa

import dprelease as dp
from dprelease import releases

ROWS, UNANSWERED = 100, 4
CODES = [f"1234567890123456789{n}" for n in range(4)]
MIDNIGHT = datetime(2024, 3, 1, tzinfo=ZoneInfo("Europe/Berlin"))


def repeated(values, kind=None):
    return pa.array(values * (ROWS // len(values)), kind)


ANSWERED = pa.table(
    {
        "share": repeated([n / 10 for n in range(10)], pa.float32()),
        "price": repeated([Decimal("1.234"), Decimal("0.300")], pa.decimal128(9, 3)),
        "years": repeated([Decimal("30.00"), Decimal("-99.00")], pa.decimal128(9, 2)),
        "score": repeated([-99.0, 1.0, 2.0, None]),
        "code": repeated(CODES),
        "grade": repeated(["A", "Ｂ", " b ", 'x,"y"']),
        "insured": repeated([True, False, True, None]),
        "seen": repeated([MIDNIGHT, MIDNIGHT.replace(month=7)]),
        "until": repeated([date.max, date.min, date(2024, 2, 29), date.max]),
    }
)
ANSWERS = pa.concat_tables(
    [ANSWERED, pa.Table.from_pylist([{}] * UNANSWERED, ANSWERED.schema)]
).combine_chunks()
COLUMNS = {
    "share": {"type": "float", "min": 0, "max": 1},
    "price": {"type": "float", "min": 0, "max": 2},
    "years": {"type": "integer", "min": 29, "max": 30, "missing": [-99]},
    "score": {"type": "float", "min": 0, "max": 3, "missing": [-99]},
    "code": {"type": "category", "values": CODES},
    "grade": {"type": "category", "values": ["A", "B", 'x,"y"'], "other": "other"},
    "insured": {"type": "category", "values": ["false", "true"]},
    "seen": {"type": "date", "min": "2024-01-01", "max": "2024-12-31", "timezone": "Europe/Berlin"},
    "until": {"type": "date", "min": "0001-01-01", "max": "9999-12-31"},
}
SCHEMA = dp.Schema(unit="row", columns={n: c | {"nullable": True} for n, c in COLUMNS.items()})
COUNTS = {  # the last is of empty cells
    "share:10": [10] * 10 + [4],
    "price:0,0.3,1.234,2": [0, 50, 50, 4],
    "years": [0, 50, 54],
    "score:3": [0, 25, 25, 54],
    "code": [25, 25, 25, 25, 4],
    "grade": [25, 50, 25, 0, 4],
    "insured": [25, 50, 29],
    "seen:2024-01-01,2024-03-01,2024-07-01,2024-12-31": [0, 50, 50, 4],
    "until:0001-01-01,0001-01-02,9999-12-30,9999-12-31": [25, 25, 50, 4],
}

# Two rows for each person. The binary keys are all those of two bytes that text could merge.
_BYTES = b"\0\t A\x80\xc2\x85\xff"
PEOPLE = len(_BYTES) ** 2
KEYS = {
    "binary": pa.array([bytes([a, b]) for a in _BYTES for b in _BYTES] * 2),
    "uuid": pa.array([uuid.UUID(int=n << 7).bytes for n in range(PEOPLE)] * 2, pa.uuid()),
    "long": pa.array([Decimal(10**19 + n) for n in range(PEOPLE)] * 2, pa.decimal128(20)),
}
KEYED_SCHEMA = dp.Schema(
    unit={"column": "who", "max_rows": 1}, columns={"x": {"type": "integer", "min": 1, "max": 1}}
)


def keyed(kind):
    return pa.table({"who": KEYS[kind], "x": [1] * 2 * PEOPLE})


def register(ledger, source, schema):
    return ledger.register("t", source, schema, dp.Budget(epsilon=1_000_000))


def counts(data, by):
    released = releases.histogram(data, by=[by], epsilon=50_000, method="flat")
    return released.table["count"].round().tolist()
