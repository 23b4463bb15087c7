"""Contribution bounding. Every engine runs this same code, on buckets of whole units.

A unit's rows are laid end to end in the order of their hashes, each as long as its weight. A
systematic sample takes as many evenly spaced points as the limit, from an offset that is also a
hash, and each point keeps one row. So:

- exactly min(limit, rows) are kept, chosen by that unit's own rows, in whatever order they came;
- every row has the same chance, even where a unit repeats one value many times;
- a row of weight w fares exactly as w identical rows would.

With `first_by` or `append_only`, earlier rows come first and only the tie at the limit is sampled.
An edge list is deduplicated in the same way: each edge is a unit with a limit of one.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dprelease.engines.hashing import Hashes, mix
from dprelease.engines.stored import (
    IDENTIFIER,
    PERIOD,
    POSITION,
    RANK,
    UNIT,
    WEIGHT,
    Layout,
    Place,
    Tally,
    count_rows,
    to_numpy,
)
from dprelease.errors import InputError

Numbers = NDArray[np.int64]


def bound_contributions(
    rows: pa.RecordBatch, layout: Layout, bucket: int, tally: Tally, place: Place
) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """The rows that are kept, unit by unit, and those that are over their unit's limit.

    Both have a `UNIT` number that no other bucket uses.
    """
    schema = layout.schema
    keys = [layout.names[name] for name in layout.ends] or [IDENTIFIER, PERIOD]
    parts, first_by = [rows[key] for key in keys if key in rows.schema.names], layout.first_by
    # Small identifiers can be sorted as they are, which saves numbering them through a hash table.
    as_given = len(parts) == 1 and parts[0].type == pa.int32() and not (first_by or schema.constant)
    unit = parts[0].to_numpy().view(np.uint32).astype(np.int64) if as_given else _number(parts)
    for name in sorted(schema.constant):
        _check_constant(rows, unit, layout.name(name), name, place)
    tie = unit
    if first_by:
        times, time = np.unique(to_numpy(rows[layout.name(first_by)]), return_inverse=True)
        tie = unit * len(times) + time
    rank = rows[RANK].to_numpy().view(np.uint64)
    order, tie, rank = _sort(tie, rank)
    if as_given:
        sizes = np.diff(_run_bounds(tie))
        tie = np.repeat(np.arange(len(sizes)), sizes)
    unit = unit.take(order) if first_by else tie
    weight = rows[WEIGHT].to_numpy().take(order) if schema.weight else None
    limit = 1 if layout.ends else layout.max_rows
    kept, sizes = _systematic_sample(unit, tie, rank, weight, limit)
    excess = (1 if weight is None else weight) - kept
    if layout.ends:
        tally["repeats", ""] += int(excess.sum())
        count_rows(tally, rank[kept > 0], None)
        excess = excess[:0]
    else:
        tally["units", ""] += len(sizes)
        tally["units_cut", ""] += int(np.count_nonzero(sizes > limit))
        tally["rows_cut", ""] += int(np.maximum(sizes - limit, 0).sum())
    names = [n for n in rows.schema.names if n not in (IDENTIFIER, PERIOD, WEIGHT)]

    def take(weights: Numbers) -> pa.RecordBatch:
        chosen = np.flatnonzero(weights > 0)
        result = pc.take(rows.select(names), order.take(chosen), boundscheck=False)
        result = result.append_column(UNIT, pa.array(unit.take(chosen) + (bucket << 40)))
        return result.append_column(WEIGHT, pa.array(weights[chosen])) if schema.weight else result

    return take(kept), take(excess)


def _number(keys: list[pa.Array]) -> Numbers:
    """0, 1, 2 ... for the distinct combinations of `keys`, which are compared exactly."""
    encoded = keys[0].dictionary_encode(null_encoding="encode")
    numbers: Numbers = encoded.indices.to_numpy().astype(np.int64)
    if len(keys) == 1:
        return numbers
    return _number([pa.array(numbers * len(numbers) + _number(keys[1:]))])


def _check_constant(rows: pa.RecordBatch, unit: Numbers, key: str, name: str, place: Place) -> None:
    value = _number([rows[key]])
    one_of_them = np.empty_like(value)
    one_of_them[unit[::-1]] = value[::-1]
    if (differs := value != one_of_them[unit]).any():
        row = int(differs.argmax())
        raise InputError(
            f"{place(rows[POSITION][row].as_py())}, column {name!r}: the value differs from that "
            "in another row of the same unit. The unit's own column, and those under `constant`, "
            "have one value for each unit."
        )


def _sort(tie: Numbers, rank: Hashes) -> tuple[Numbers, Numbers, Hashes]:
    """The order by (tie, rank), and both in that order.

    numpy sorts plain words with vector instructions, many times faster than it finds an order. So
    each word holds the tie, as much of the rank as fits, and the row's place. The few ties that
    this does not settle are sorted again.
    """
    tie_bits, place_bits = int(tie.max(initial=1)).bit_length(), len(tie).bit_length()
    if tie_bits + place_bits > 64:
        order = np.lexsort((rank, tie))
    else:
        words = rank >> (tie_bits + place_bits) << place_bits
        words |= tie.view(np.uint64) << (64 - tie_bits)
        words |= np.arange(len(tie), dtype=np.uint64)
        words.sort()
        words &= 2**place_bits - 1
        order = words.view(np.int64)
    tie, rank = tie.take(order), rank.take(order)
    unsettled = tie[1:][(rank[1:] < rank[:-1]) & (tie[1:] == tie[:-1])]
    if len(unsettled):
        unsettled = np.unique(unsettled)
        first, last = (np.searchsorted(tie, unsettled, side) for side in ("left", "right"))
        sizes = last - first
        rows = np.arange(sizes.sum()) + np.repeat(last - np.cumsum(sizes), sizes)
        settled = rows[np.lexsort((rank[rows], tie[rows]))]
        order[rows], rank[rows] = order[settled], rank[settled]
    return order, tie, rank


def _systematic_sample(
    unit: Numbers, tie: Numbers, rank: Hashes, weight: Numbers | None, limit: int
) -> tuple[Numbers, Numbers]:
    """How much of each sorted row's weight is kept, and the total weight of each unit."""
    edges = np.arange(len(tie) + 1) if weight is None else np.append(0, np.cumsum(weight))
    tie_bounds = _run_bounds(tie)
    unit_bounds = tie_bounds if unit is tie else _run_bounds(unit)
    sizes = np.diff(edges[unit_bounds])
    if sizes.max(initial=0) <= limit:
        return np.diff(edges), sizes
    first, counts = tie_bounds[:-1], np.diff(tie_bounds)
    start, size = edges[first], np.diff(edges[tie_bounds])
    earlier = start - edges[unit_bounds[unit[first]]]
    points = np.clip(limit - earlier, 0, size)
    offset = (mix(rank[first]) % size.view(np.uint64)).view(np.int64)
    # The points passed by each row's end: (distance along the tie × points + offset) // size.
    passed: Any = np.repeat(-start, counts)
    passed += edges[1:]
    if int(size.max(initial=0)) * (limit + 1) >= 2**63:
        passed = passed.astype(object)
    passed *= np.repeat(points, counts)
    passed += np.repeat(offset, counts)
    passed //= np.repeat(size, counts)
    passed = passed.astype(np.int64, copy=False)
    kept = np.empty_like(passed)
    np.subtract(passed[1:], passed[:-1], out=kept[1:])
    kept[first] = passed[first]
    return kept, sizes


def _run_bounds(values: Numbers) -> Numbers:
    """Where each run of equal values starts, then where the last ends."""
    changes = np.ones(len(values) + 1, dtype=bool)
    changes[1:-1] = values[1:] != values[:-1]
    return np.flatnonzero(changes)
