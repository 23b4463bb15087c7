"""Each column by itself: one distance for all of them, and the mean and range of numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import wasserstein_distance

from dprelease.evaluation import charts
from dprelease.evaluation.comparison import Comparison, Finding, Section, listed, readable
from dprelease.evaluation.subject import Array
from dprelease.releases.synthetic.evaluation.marginals import (
    MOST_VALUES,
    QUANTILES,
    Coded,
    distance,
    spelled,
)
from dprelease.schema import Column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOTABLE = 0.05  # a distance beyond resampling
NOTABLE_SHIFT = 0.1  # of a mean
RESAMPLES, RARELY = 60, 0.95
_HEAP = 10  # rows with one value that give it a cell of its own
_POINTS = 500  # to which a column is reduced for resampling
_MOST_PANELS = 24
_BINS = 40
_SUMMARY = [f"{side} {what}" for what in ("mean", "min", "max") for side in ("real", "released")]


@dataclass(frozen=True)
class Profile:
    column: Column
    distance: float
    by_chance: float
    draw: Callable[[Any], None]
    summary: list[float] | None = None  # as `_SUMMARY` lists
    mean_is_off: bool = False

    @property
    def excess(self) -> float:
        return max(self.distance - self.by_chance, 0)


def of_labels(column: Column, coded: Coded, weights: Array, random: np.random.Generator) -> Profile:
    real = np.bincount(coded.real, weights, coded.size)
    made = np.bincount(coded.made, minlength=coded.size)
    shares = {"real": real / real.sum(), "released": made / made.sum()}
    draw = partial(charts.bars, labels=coded.labels, **shares)
    return Profile(column, *_rows_moved(real, made, random), draw)


def of_numbers(
    column: Column, real: Array, made: Array, weights: Array, random: np.random.Generator
) -> Profile:
    """Neither table's values may be all NaN, which stands for empty."""
    known = ~np.isnan(real)
    levels, places = np.unique(real[known], return_inverse=True)
    counts, values = np.bincount(places, weights[known]), made[~np.isnan(made)]
    empty = weights[~known].sum(), len(made) - len(values)
    real_cells, made_cells = map(np.append, _cells(levels, counts, values), empty)
    # Scaled, so that bounds near the largest float do not overflow.
    unit = max(np.abs(levels).max(), np.abs(values).max(), 1e-300)
    xs, ys, shares = levels / unit, values / unit, counts / counts.sum()
    scores = _rows_moved(real_cells, made_cells, random), _values_moved(xs, shares, ys, random)
    centre, shift = xs @ shares, abs(ys.mean() - xs @ shares)
    deviation = np.sqrt((xs - centre) ** 2 @ shares)
    size = max(abs(centre), deviation / 10) if column.numeric else deviation
    off = shift > max(NOTABLE_SHIFT * size, 3 * deviation / np.sqrt(len(ys)), 1e-12)
    summary = [centre * unit, ys.mean() * unit, levels[0], values.min(), levels[-1], values.max()]
    draw = _outline(column, levels, counts / weights.sum(), values, len(made))
    return Profile(column, *max(scores, key=lambda s: s[0] - s[1]), draw, summary, bool(off))


def compare(profiles: list[Profile]) -> Comparison:
    ranked = sorted(profiles, key=lambda each: -each.excess)
    table = pd.DataFrame(
        [(each.column.name, each.distance, each.by_chance, each.excess) for each in ranked],
        columns=["column", "distance", "of a resample", "beyond resampling"],
    )
    text = (
        "The worst column comes first. Its distance is the share of rows that would have to move "
        "or, if that is more, how far its values would have to, as a share of the mean gap between "
        f"two real ones. A resample of the real rows stays within its figure {RARELY:.0%} of the "
        "time. Charts show shares of the rows"
        + (f", for the first {_MOST_PANELS} columns." if len(ranked) > _MOST_PANELS else ".")
    )
    chart = partial(_draw, ranked[:_MOST_PANELS])
    sections = [Section("columns", "Each column", text, table, chart)]
    for key, temporal in (("numbers", False), ("times", True)):
        lines = [
            (each.column.name, *(_shown(each.column, value) for value in each.summary))
            for each in ranked
            if each.summary and each.column.temporal == temporal
        ]
        if lines:
            summary = pd.DataFrame(lines, columns=["column", *_SUMMARY])
            sections.append(Section(key, f"Mean and range of {key}", "Without empties.", summary))
    return Comparison([], sections, findings=_findings(ranked))


def _findings(ranked: list[Profile]) -> list[Finding]:
    poor = [f"{p.column.name} ({p.excess:.2f})" for p in ranked if p.excess > NOTABLE]
    good = [p.column.name for p in ranked if p.excess <= NOTABLE and not p.mean_is_off]
    findings = []
    if good:
        names = "all of them" if len(good) == len(ranked) else listed(good[::-1])
        findings.append(Finding(True, f"One column at a time: {names}."))
    if poor:
        text = f"The distribution of {listed(poor)}, by the distance beyond resampling."
        findings.append(Finding(False, text, ("distance_1",)))
    for each in (each for each in ranked[:_MOST_PANELS] if each.summary):
        assert each.summary
        real, made, low, least, high, most = each.summary
        shown = [readable(_shown(each.column, value)) for value in each.summary]
        name = each.column.name
        if each.mean_is_off:
            text = f"Means and totals of {name}: its mean is {shown[1]} for a real {shown[0]}."
            findings.append(Finding(False, text))
        if max(most - high, low - least) > high - low and real != made:
            text = f"from {shown[3]} to {shown[5]}, and the real ones from {shown[2]} to {shown[4]}"
            findings.append(Finding(False, f"Extremes of {name}: its values run {text}."))
    return findings


def _shown(column: Column, value: float) -> Any:
    if not column.temporal:
        return value
    return spelled(value, temporal=True)[: 10 if column.type == "date" else 19]


def _cells(levels: Array, counts: Array, values: Array) -> tuple[Array, Array]:
    """Common values have cells of their own, so that a spike cannot swallow the quantiles."""
    commonest = np.argsort(-counts, kind="stable")[:MOST_VALUES]
    heaps = np.sort(commonest[counts[commonest] >= _HEAP])
    others = counts.copy()
    others[heaps] = 0
    ranks = others.sum() * np.arange(1, QUANTILES) / QUANTILES
    edges = levels[np.searchsorted(others.cumsum(), ranks)]

    def count(numbers: Array, weights: Array | None) -> Array:
        heap = pd.Index(levels[heaps]).get_indexer(numbers)
        cells = np.where(heap >= 0, QUANTILES + heap, np.searchsorted(edges, numbers))
        return np.bincount(cells, weights, QUANTILES + len(heaps))

    return count(levels, counts), count(values, None)


def _rows_moved(real: Array, made: Array, random: np.random.Generator) -> tuple[float, float]:
    resamples = random.multinomial(int(made.sum()), real / real.sum(), RESAMPLES)
    by_chance = distance(real[None], resamples, axis=1)
    return float(distance(real, made)), float(np.quantile(by_chance, RARELY))


def _values_moved(
    levels: Array, shares: Array, values: Array, random: np.random.Generator
) -> tuple[float, float]:
    """The earth mover's distance, over Gini's mean difference of the real values."""
    below = shares.cumsum()[:-1]
    gap = 2 * (below * (1 - below)) @ np.diff(levels)
    if not gap > 0:
        return 0.0, 0.0
    # Half of the points lie evenly by rank and half by value, so that a long tail keeps its own.
    spots = (np.append(0, below) + (levels - levels[0]) / (levels[-1] - levels[0])) * _POINTS / 2
    starts = np.unique(spots.astype(np.int64), return_index=True)[1]
    masses = np.add.reduceat(shares, starts)
    points = np.add.reduceat(shares * levels, starts) / masses
    resamples = random.multinomial(len(values), masses / masses.sum(), RESAMPLES) / len(values)
    by_chance = np.abs((resamples - masses).cumsum(axis=1)[:, :-1]) @ np.diff(points)
    made, copies = np.unique(values, return_counts=True)
    moved = wasserstein_distance(levels, made, shares, copies)
    return float(moved / gap), float(np.quantile(by_chance, RARELY) / gap)


def _outline(
    column: Column, levels: Array, shares: Array, values: Array, rows: int
) -> Callable[[Any], None]:
    low, high = min(levels[0], values.min()), max(levels[-1], values.max())
    grain = {"integer": 1, "date": 86_400e6}.get(column.type)
    if grain:  # so that every bin holds as many possible values
        width = grain * ((high - low) // (grain * MOST_VALUES) + 1)
        edges = low + width * np.arange((high - low) // width + 2)
    else:
        share = np.linspace(0, 1, _BINS + 1)
        edges = np.sort(low * (1 - share) + high * share)
    return partial(
        charts.steps,
        edges=charts.positions(column, edges),
        real=np.histogram(levels, edges, weights=shares)[0],
        released=np.histogram(values, edges)[0] / rows,
    )


def _draw(profiles: list[Profile], figure: "Figure") -> None:
    panels = charts.panels(figure, [each.column.name for each in profiles], 2.4)
    for panel, each in zip(panels, profiles, strict=True):
        each.draw(panel)
    charts.legend(figure)
