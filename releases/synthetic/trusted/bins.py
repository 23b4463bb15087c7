"""Bins over a column's ticks, the public grids that they start from, and rows drawn from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.releases.synthetic.trusted.domain import Codes, Ints
from dprelease.releases.synthetic.trusted.scales import Scale, TimeScale, engine_values

_MOST_MAGNITUDES = 10
_MOST_ROUND_TICKS = 2000


@dataclass(frozen=True, eq=False)
class Bins:
    """Code i holds the ticks from `starts[i]` up to the next start. Nulls take one last code."""

    scale: Scale
    starts: Ints

    @property
    def size(self) -> int:
        return len(self.starts) + self.scale.column.nullable

    @property
    def lasts(self) -> Ints:
        return np.append(self.starts[1:] - 1, self.scale.span[1])

    def codes(self, table: Table) -> Ints:
        name = self.scale.column.name
        ticks = self.scale.ticks(table.columns[name]).clip(*self.scale.span)
        if len(self.starts) == self.scale.size:
            codes = ticks - self.starts[0]
        else:
            codes = np.searchsorted(self.starts, ticks, side="right") - 1
        return (
            np.where(table.nulls[name], len(self.starts), codes) if name in table.nulls else codes
        )

    def ticks(self, codes: NDArray[Any], random: np.random.Generator, centres: bool) -> Ints:
        """A tick in each code's bin: its middle one, or any of them evenly."""
        codes = np.minimum(codes, len(self.starts) - 1)
        first, last = self.starts[codes], self.lasts[codes]
        if centres or len(self.starts) == self.scale.size:
            return np.asarray(first + (last - first) // 2)
        return np.asarray(random.integers(first, last, endpoint=True))


def table_of(
    columns: Sequence[Bins], codes: Codes, random: np.random.Generator, *, centres: bool = False
) -> Table:
    """Made-up rows for `codes`, as engines hold them. A date and its time of day are added up."""
    values: dict[str, NDArray[Any]] = {}
    nulls: dict[str, NDArray[np.bool_]] = {}
    for bins, drawn in zip(columns, codes, strict=True):
        name = bins.scale.column.name
        null = drawn == len(bins.starts)
        if name in values and null.any() and not null.all():  # the date alone says what is null
            drawn = np.where(null, random.choice(drawn[~null], len(drawn)), drawn)
        part = bins.scale.values(bins.ticks(drawn, random, centres))
        values[name] = values[name] + part if name in values else part
        nulls.setdefault(name, null)
    for column in {bins.scale.column.name: bins.scale.column for bins in columns}.values():
        held = values[column.name] = engine_values(column, values[column.name])
        if held.dtype == object:
            nulls[column.name] |= np.equal(held, np.array(None))
    each = np.arange(codes.shape[1])
    return Table(values, nulls, each, np.ones_like(each), each)


def every_tick(scale: Scale) -> Bins:
    return Bins(scale, np.arange(scale.span[0], scale.span[1] + 1))


def first_grid(scale: Scale, parts: int) -> Bins:
    """About `parts` even bins, then one for each power of ten that they hide, for long tails.

    The bounds and zero get bins of their own, since values pile up there.
    """
    low, high = scale.span
    step = _round_step(scale.size / parts)
    origin = min(max(0, low), high)
    starts = {*_multiples(step, low, high), low, low + 1, high, origin, origin + 1}
    if not isinstance(scale, TimeScale):
        for power in range(1, math.ceil(math.log10(step)))[-_MOST_MAGNITUDES:]:
            starts |= {10**power, -(10**power)}
    return Bins(scale, np.array(sorted(start for start in starts if low <= start <= high)))


def split(bins: Bins, parts: Ints, spikes: Sequence[int]) -> Bins:
    """Cut each bin into about its number of `parts`, at round numbers, and set `spikes` apart."""
    starts = {*bins.starts.tolist(), *spikes, *(spike + 1 for spike in spikes)}
    for low, high, count in zip(bins.starts.tolist(), bins.lasts.tolist(), parts, strict=True):
        if count > 1:
            starts.update(_multiples(_round_step((high - low + 1) / count), low, high))
    return Bins(bins.scale, np.array(sorted(starts - {bins.scale.span[1] + 1})))


def round_ticks(low: int, high: int) -> Ints:
    """Where a spike may lie: at any tick of a narrow bin, or at a round one of a wide bin."""
    step = 10 ** max(0, math.ceil(math.log10((high - low + 1) / _MOST_ROUND_TICKS)))
    return np.array(_multiples(step, low, high))


def _round_step(width: float) -> int:
    """The nearest of 1, 2, 5, 10, 20, 50 ..."""
    width = max(width, 1)
    power: int = 10 ** math.floor(math.log10(width))
    return min((power * m for m in (1, 2, 5, 10)), key=lambda step: abs(math.log(step / width)))


def _multiples(step: int, low: int, high: int) -> range:
    return range(-(-low // step) * step, high + 1, step)
