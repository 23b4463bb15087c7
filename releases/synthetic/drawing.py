"""From codes back to values: a tick in each bin, and the parts of a time put together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.releases.synthetic.gaps import counted_late
from dprelease.releases.synthetic.heaps import Heaps, draw_ticks, tick_weights
from dprelease.releases.synthetic.trusted.bins import Bins
from dprelease.releases.synthetic.trusted.domain import Codes, Ints
from dprelease.releases.synthetic.trusted.scales import (
    GapScale,
    TimeScale,
    WeekdayScale,
    engine_values,
)
from dprelease.schema.times import DAY

_NEIGHBOURS = 1024  # rows close in time, which may swap their dates


def table_of(
    columns: Sequence[Bins],
    codes: Codes,
    random: np.random.Generator,
    heaps: Sequence[Heaps] = (),
    *,
    centres: bool = False,
) -> Table:
    """Made-up rows for `codes`, as engines hold them."""
    values: dict[str, NDArray[Any]] = {}
    nulls: dict[str, NDArray[np.bool_]] = {}
    parts = zip(columns, codes, heaps or [{}] * len(columns), strict=True)
    for bins, drawn, heaped in sorted(parts, key=lambda part: counted_late(part[0].scale.column)):
        scale, name = bins.scale, bins.scale.column.name
        null = drawn == len(bins.starts)
        if isinstance(scale, WeekdayScale):
            dated = np.flatnonzero(~nulls[name])
            if not centres:
                values[name][dated] = _on_weekdays(values[name][dated], drawn[dated])
            continue
        if name in values and null.any() and not null.all():  # the date alone says what is null
            drawn = np.where(null, random.choice(drawn[~null], len(drawn)), drawn)
        drawn = np.minimum(drawn, len(bins.starts) - 1)
        part = scale.values(_ticks(bins, drawn, heaped, random, centres))
        if isinstance(scale, GapScale):
            origins = scale.origins(values[scale.anchor.name], nulls[scale.anchor.name])
            own = TimeScale(scale.column, scale.step)
            part = own.values((origins + part // scale.step).clip(*own.span))
        values[name] = values[name] + part if name in values else part
        nulls.setdefault(name, null)
    for column in {bins.scale.column.name: bins.scale.column for bins in columns}.values():
        held = values[column.name] = engine_values(column, values[column.name])
        if held.dtype == object:
            nulls[column.name] |= np.equal(held, np.array(None))
    each = np.arange(codes.shape[1])
    return Table(values, nulls, each, np.ones_like(each), each)


def _ticks(
    bins: Bins, codes: Ints, heaps: Heaps, random: np.random.Generator, centres: bool
) -> Ints:
    first, last = bins.starts[codes], bins.lasts[codes]
    if centres or len(bins.starts) == bins.scale.size:
        return np.asarray(first + (last - first) // 2)
    if heaps:
        return draw_ticks(bins, codes, tick_weights(heaps), random)
    return np.asarray(random.integers(first, last, endpoint=True))


def _on_weekdays(dates: Ints, wanted: Codes) -> Ints:
    """The same dates, swapped among neighbours so that most rows get the weekday they want."""
    order = np.argsort(dates, kind="stable")
    swapped = dates.copy()
    for rows in np.array_split(order, max(1, len(order) // _NEIGHBOURS)):
        have, want = dates[rows] // DAY % 7, wanted[rows]
        source = np.full(len(rows), -1)
        for weekday in range(7):
            takers, givers = np.flatnonzero(want == weekday), np.flatnonzero(have == weekday)
            most = min(len(takers), len(givers))
            source[_evenly(takers, most)] = _evenly(givers, most)
        source[source < 0] = np.setdiff1d(np.arange(len(rows)), source)
        swapped[rows] = dates[rows[source]]
    return swapped


def _evenly(items: Ints, count: int) -> Ints:
    return items[(2 * np.arange(count) + 1) * len(items) // max(2 * count, 1)]
