"""Each kind of pattern: the options that it takes, and its way from rows to a table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from dprelease.engines.base import Table
from dprelease.errors import InputError
from dprelease.metering import Meter, Records, Rows
from dprelease.release import Output, choose
from dprelease.releases.patterns import grouping, intervals
from dprelease.releases.patterns.alphabet import MOST_LISTED, alphabet, listed_size
from dprelease.releases.patterns.itemsets import Itemsets
from dprelease.releases.patterns.methods import Miner
from dprelease.releases.patterns.options import Options
from dprelease.releases.patterns.ranking import COLUMNS, ranked, tabulate, whole
from dprelease.releases.patterns.sequences import Runs
from dprelease.releases.patterns.shapes import Shapes
from dprelease.releases.patterns.stays import BOX, Stays, cluster
from dprelease.releases.patterns.task import Found, Space, Task
from dprelease.releases.patterns.trusted.codes import seed_number
from dprelease.releases.patterns.trusted.collection import joined, record_count
from dprelease.releases.patterns.trusted.errors import (
    SURROUNDINGS,
    largest_place_error,
    largest_support_error,
)
from dprelease.releases.patterns.trusted.itemsets import baskets
from dprelease.releases.patterns.trusted.lattice import Lattice
from dprelease.releases.patterns.trusted.sequences import sequences
from dprelease.releases.patterns.trusted.stays import stay_cells
from dprelease.schema import (
    CategoryColumn,
    Column,
    DatetimeColumn,
    IntegerColumn,
    TextColumn,
)

COUNTING = Fraction(1, 50)
_PAID = "The intervals all hold at once: part of epsilon bought a bound on the largest error."
_UNPAID = (
    "This release was begun before intervals were paid for. Its own rest on a model, and may hold "
    "less often than they claim."
)
PLACE_COLUMNS = (*COLUMNS, "x", "y", "x_min", "x_max", "y_min", "y_max")


@dataclass(frozen=True)
class Search:
    """How one kind is mined. `finds_keys` says that some labels are not in the schema."""

    run: Callable[[Meter, Rows], Output]
    finds_keys: bool = False
    columns: Sequence[str] = COLUMNS
    notes: Sequence[str] = ()


class _Mining:
    """What itemsets, sequences and subgraphs share."""

    def __init__(self, options: Options, miner: Miner, top: int) -> None:
        self._miner, self._top, self._confidence = miner, top, options.confidence
        self._basket = options.optional_column("basket")
        self._most = None
        if self._basket is not None and options.has("max_baskets"):
            self._most = min(options.number("max_baskets"), options.schema.max_rows)

    def load(self, meter: Meter, rows: Rows, columns: Sequence[Column]) -> Records[Table]:
        basket = self._basket.name if self._basket else None
        return grouping.load(meter, rows, [column.name for column in columns], basket, self._most)

    def mine(self, meter: Meter, rows: Rows, space: Space, records: Records[Any]) -> Output:
        counted = meter.noise(record_count(records), COUNTING)
        total = max(int(counted.values[0]), 0)
        ceiling = total + counted.noise.error_bound()
        terms = rows.schema.max_rows, self._confidence, intervals.reserve(meter, intervals.SHARE)
        task = Task(space, records, self._top, total, ceiling, *terms)
        found = self._miner(meter, task) if space.seeds else Found([], *np.zeros((2, 0)))
        details = {"total": total} | (
            {"max_baskets": records.max_contribution} if self._basket else {}
        )
        found, supports = ranked(space, found, self._top)
        centres, margins, notes = found.supports, found.margins, [_UNPAID] * (not task.reserve)
        if meter.left and found.patterns:
            anchored = isinstance(space, Runs) and space.anchored
            error = partial(
                largest_support_error, records, joined(found.patterns), anchored, supports
            )
            margins = intervals.paid_margins(meter, error, margins, self._confidence)
            centres, notes = supports, [_PAID]
        spellings = [space.spelled(pattern) for pattern in found.patterns]
        table = tabulate(spellings, supports, centres - margins, centres + margins)
        table = table.sort_values("support", ascending=False, kind="stable", ignore_index=True)
        return Output(table, details | {"notes": notes})


def itemsets(options: Options, miner: Miner, top: int) -> Search:
    mining = _Mining(options, miner, top)
    item = options.column("item", only=CategoryColumn | TextColumn | IntegerColumn)
    # A set of n items comes after its 2^n − 2 subsets, so no longer one is needed for the top.
    longest = min(options.max_length(20, 20), (top + 1).bit_length() - 1)

    def run(meter: Meter, rows: Rows) -> Output:
        items = alphabet(meter, rows, [item], Fraction(1))
        records = baskets(mining.load(meter, rows, [item]), item.name, items.coding)
        return mining.mine(meter, rows, Itemsets(items, longest), records)

    return Search(run, finds_keys=not listed_size(item))


def runs(options: Options, miner: Miner, top: int) -> Search:
    mining, schema = _Mining(options, miner, top), options.schema
    first_by = schema.unit.first_by or schema.append_only
    order = options.column("order", "position", first_by, only=DatetimeColumn)
    if order.textual:
        raise InputError(f"{order.name!r} is text, so it cannot give the order of a sequence.")
    item = options.column("item", only=CategoryColumn | TextColumn | IntegerColumn)
    matches = {"substrings": False, "prefixes": True}
    match, anchored = choose(matches, options.take("match", "substrings"), "match")
    options.settled["match"] = match
    longest = options.max_length(20, 50)
    truncate = options.number("truncate") if options.method == "two-phase" else longest

    def run(meter: Meter, rows: Rows) -> Output:
        items = alphabet(meter, rows, [item], Fraction(1))
        table = mining.load(meter, rows, [item, order])
        records = sequences(table, item.name, order.name, items.coding)
        space = Runs(items, longest, anchored=anchored, truncate=truncate)
        return mining.mine(meter, rows, space, records)

    notes = []
    if options.method == "two-phase":
        notes.append(f"Only the first {truncate} items of each sequence were read.")
    if first_by is None or schema.column(first_by) is not order:
        notes.append(
            "A unit over max_rows keeps scattered rows, which joins items that were apart. "
            f"With `first_by: {order.name}` in the schema's unit it keeps its first rows."
        )
    return Search(run, finds_keys=not listed_size(item), notes=notes)


def subgraphs(options: Options, miner: Miner, top: int) -> Search:
    mining = _Mining(options, miner, top)
    ends = [options.column(name) for name in ("source", "target")]
    labels = [options.column(name) for name in ("source_label", "target_label")]
    bond = options.optional_column("edge_label")
    longest = options.max_length(8, 10)
    if ends[0].type != ends[1].type or _categories(ends[0]) != _categories(ends[1]):
        raise InputError("An edge's two ends need columns of one type, with the same values.")
    sizes = [listed_size(column) for column in [*labels, *filter(None, [bond])]]
    lists = [
        (column.type, _categories(column), size, size and getattr(column, "low", None))
        for column, size in zip(labels, sizes, strict=False)
    ]
    if lists[0] != lists[1]:
        raise InputError("The two label columns need one type, and the same values or bounds.")
    listed_bonds = (sizes[2] or 1) if bond else 1
    if seed_number(0, sizes[0] or 1, 0, listed_bonds) > MOST_LISTED:
        raise InputError(
            f"These labels make more than {MOST_LISTED:,} kinds of edge. List fewer, or declare "
            "them as text, so that the common ones are found privately."
        )
    columns = [*ends, *labels, *filter(None, [bond])]

    def run(meter: Meter, rows: Rows) -> Output:
        from dprelease.releases.patterns.trusted.subgraphs import graphs  # numba is slow to import

        share = Fraction(1, max(sizes.count(None), 1))
        names = alphabet(meter, rows, labels, share, math.isqrt(MOST_LISTED // listed_bonds))
        most_bonds = MOST_LISTED // max(seed_number(0, names.coding.size, 0, 1), 1)
        bonds = alphabet(meter, rows, [bond], share, most_bonds) if bond else None
        table = mining.load(meter, rows, columns)
        named = [column.name for column in columns]
        records = graphs(table, named, names.coding, bonds.coding if bonds else None)
        return mining.mine(meter, rows, Shapes(names, bonds, longest), records)

    return Search(run, finds_keys=None in sizes)


def _categories(column: Column) -> Sequence[str]:
    return column.categories


def places(options: Options, miner: Miner, top: int) -> Search:
    x = options.column("x", "lon", "lng", "long", "longitude")
    y = options.column("y", "lat", "latitude")
    time = options.column("time", only=DatetimeColumn)
    if time.type != "datetime":
        raise InputError(f"Stays need a datetime column, and {time.name!r} is {time.type}.")
    metres = options.number("radius")
    minutes = options.number("minutes")
    most = min(options.number("max_stays"), options.schema.max_rows)
    least = options.number("min_support")
    lattice = Lattice.over(_degrees(x, "longitude", 180), _degrees(y, "latitude", 90), metres)
    names = [x.name, y.name, time.name]

    def run(meter: Meter, rows: Rows) -> Output:
        table = grouping.load(meter, rows, names, None, None)
        cells = stay_cells(table, names, lattice, metres, minutes, most)
        stays = Stays(lattice, cells, intervals.reserve(meter, intervals.PLACES_SHARE))
        found = cluster(lattice, miner(meter, stays), least)
        found = found.sort_values("support", ascending=False, kind="stable", ignore_index=True)
        found = found.head(top).copy()
        supports, margins = whole(found.pop("support").to_numpy()), found.pop("margin").to_numpy()
        boxes = np.column_stack([found.pop(name) for name in BOX]).astype(np.int64)
        highs = intervals.with_neighbours(boxes, supports)
        if stays.reserve and len(found):
            error = partial(largest_place_error, cells, boxes, supports, highs)
            margins = intervals.paid_margins(meter, error, np.sqrt(supports), options.confidence)
        centres = found[["x", "y"]].to_numpy().tolist()
        listed = tabulate(centres, supports, supports - margins, highs + margins).join(found)
        return Output(listed, {"notes": [_PAID if stays.reserve else _UNPAID]})

    note = (
        f"A support counts stays, at most {most} for each unit, in the cells that stood out from "
        "the noise, so it tends to be low. Its interval holds the stays in the place's box, with "
        f"or without those up to {SURROUNDINGS * metres:g} metres around it."
    )
    return Search(run, columns=PLACE_COLUMNS, notes=[note])


def _degrees(column: Column, what: str, most: int) -> tuple[float, float]:
    if not column.continuous or not -most <= column.low <= column.high <= most:
        raise InputError(
            f"{column.name!r} must be a {what} in degrees: a float with a `min` and a `max` from "
            f"-{most} to {most} in the schema."
        )
    return column.low, column.high


KINDS = {"itemsets": itemsets, "sequences": runs, "subgraphs": subgraphs, "places": places}
