"""Correlations and subgroups of a synthetic table, from the counts of pairs of columns."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from dprelease.evaluation import charts
from dprelease.evaluation.comparison import (
    Comparison,
    Finding,
    Measure,
    Section,
    mean,
    median,
    ratio,
)
from dprelease.evaluation.subject import Array
from dprelease.releases.synthetic.evaluation.marginals import Coded, distance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LISTED = 10
SMALL = 10, 100  # a small subgroup has this many real rows: from, and below
_MOST_DRAWN = 20
_GOOD_ERROR = 0.1  # of a correlation, and of a subgroup's size
_NOTABLE_SHARE = 0.02  # of rows with a combination that no real row has


class Counts(NamedTuple):
    """One marginal of the real rows, the synthetic ones, and as many drawn from the real ones."""

    real: Array
    made: Array
    resampled: Array


Pairs = list[tuple[int, ...]]
Marginal = Callable[[tuple[int, ...]], Counts]


def association(counts: Array, first: Coded, second: Coded) -> float:
    """Spearman's correlation if both columns are ordered; else Cramér's V, less its bias."""
    ordered = first.ordered and second.ordered
    if ordered:
        counts = counts[: first.size - first.has_empty, : second.size - second.has_empty]
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)].astype(float)
    total, down, across = counts.sum(), counts.sum(axis=1), counts.sum(axis=0)
    if min(counts.shape) < 2:
        return 0.0
    if ordered:
        x, y = (part.cumsum() - part / 2 - total / 2 for part in (down, across))
        return float(x @ counts @ y / math.sqrt((down @ x**2) * (across @ y**2)))
    # Bergsma (2013): by chance alone, a sparse table would show a strong association.
    rows, columns = (size - 1 for size in counts.shape)
    excess = (counts**2 / np.outer(down, across)).sum() - 1 - rows * columns / (total - 1)
    room = min(size - size**2 / (total - 1) for size in (rows, columns))
    return math.sqrt(min(max(excess, 0) / room, 1)) if room > 0 else 0.0


def correlations(columns: list[Coded], pairs: Pairs, marginal: Marginal) -> Comparison:
    def both(pair: tuple[int, ...]) -> list[float]:
        return [association(part, *(columns[at] for at in pair)) for part in marginal(pair)[:2]]

    lines = [(*(columns[at].name for at in pair), *both(pair)) for pair in pairs]
    table = pd.DataFrame(lines, columns=["column", "with", "real", "released"])
    table["error"] = (table["released"] - table["real"]).abs()
    names = [column.name for column in columns[:_MOST_DRAWN]]
    grids = np.full((2, len(names), len(names)), np.nan)
    for first, second in itertools.combinations(range(len(names)), 2):
        grids[:, second, first] = both((first, second))
    text = (
        "Spearman's correlation for two ordered columns, and Cramér's V (0 to 1) for any other "
        "pair. The table has the pairs that are most wrong."
    )
    worst = table.nlargest(MOST_LISTED, "error").reset_index(drop=True)
    first, second, real, made, error = worst.iloc[0]
    chance = 4 / math.sqrt(min(part.sum() for part in marginal((0,))))
    fit = bool(error <= max(_GOOD_ERROR, chance))
    reading = f"Correlations: the worst, of {first} with {second}, is {made:.2f} for {real:.2f}."
    return Comparison(
        [Measure("correlation_error", "Mean error of a correlation", mean(table["error"]))],
        [Section("correlations", "Correlations", text, worst, partial(_draw, names, grids))],
        findings=[Finding(fit, reading, ("correlation_error",))],
    )


def invented(columns: list[Coded], pairs: Pairs, marginal: Marginal) -> Comparison:
    """Rows that pair two real values as no real row does, more often than new real rows would.

    That chance is the share of real rows that are alone in their cell (Good 1953).
    """

    def shares(pair: tuple[int, ...]) -> tuple[float, float]:
        real, made, _ = marginal(pair)
        unseen = (real == 0) & np.outer(real.any(axis=1), real.any(axis=0))
        share = made[unseen].sum() / made.sum()
        return share - ((real == 1).sum() + 3 * np.sqrt((real == 1).sum())) / real.sum(), share

    (excess, share), pair = max((shares(pair), pair) for pair in pairs)
    names = " and ".join(columns[at].name for at in pair)
    text = f"Reading single rows: {share:.0%} of them combine {names} as no real row does."
    return Comparison([], findings=[Finding(False, text)] if excess > _NOTABLE_SHARE else [])


def subgroups(columns: list[Coded], pairs: Pairs, marginal: Marginal) -> Comparison:
    sets = [(at,) for at in range(len(columns))] + pairs
    real, made, resampled = np.hstack([_filled_cells(marginal(chosen)) for chosen in sets])
    scale = ratio(marginal((0,)).real.sum(), marginal((0,)).made.sum())
    errors = np.abs(np.array([made, resampled]) * scale - real) / real
    decades = np.log10(real).astype(int)
    lines = [
        {
            "real rows": f"{10**decade:,} to {10 ** (decade + 1) - 1:,}",
            "subgroups": int((chosen := decades == decade).sum()),
            "median error %": 100 * median(errors[0, chosen]),
            "of a resample %": 100 * median(errors[1, chosen]),
            "missing %": 100 * mean(made[chosen] == 0),
        }
        for decade in np.unique(decades).tolist()
    ]
    small = median(errors[0, (SMALL[0] <= real) & (real < SMALL[1])])
    label = f"Median error of a subgroup of {SMALL[0]} to {SMALL[1] - 1} rows"
    text = (
        "A subgroup is the rows with one value in one column, or in each of two. Its error is in "
        "its share of the table, in proportion to the real share. A missing one has no rows."
    )
    sections = [Section("subgroups", "Small subgroups", text, pd.DataFrame(lines))]
    sections += _worst_served(columns, pairs, marginal)
    measure = Measure("small_subgroup_error", label, small, is_share=True)
    return Comparison([measure], sections, findings=_sizes_served(lines))


def _sizes_served(lines: list[dict[str, Any]]) -> list[Finding]:
    poor = [at for at, line in enumerate(lines) if line["median error %"] > 100 * _GOOD_ERROR]
    split = poor[-1] + 1 if poor else 0
    findings = []
    for line in lines[split:][:1]:
        least, error = line["real rows"].split()[0], line["median error %"]
        text = (
            f"Counting subgroups from {least} rows up: the smaller are typically {error:.0f}% off."
        )
        findings.append(Finding(True, text))
    for line in lines[:split][-1:]:
        most, error = line["real rows"].split()[-1], line["median error %"]
        text = (
            f"Counting subgroups of up to {most} rows: the larger are typically {error:.0f}% off."
        )
        findings.append(Finding(False, text))
    return findings


def _filled_cells(counts: Counts) -> Array:
    return np.array([part[counts.real > 0] for part in counts], dtype=float)


def _worst_served(columns: list[Coded], pairs: Pairs, marginal: Marginal) -> list[Section]:
    within = defaultdict(list)
    for pair in pairs:
        real, *others = marginal(pair)
        for side, at in enumerate(pair):
            if not columns[at].ordered:
                within[at].append([distance(real, other, axis=1 - side) for other in others])
    tables = [
        pd.DataFrame(
            {
                "column": columns[at].name,
                "value": columns[at].labels,
                "real rows": marginal((at,)).real,
                "released rows": marginal((at,)).made,
                **dict(zip(("distance", "of a resample"), np.mean(found, axis=0), strict=True)),
            }
        )
        for at, found in within.items()
    ]
    if not tables:
        return []
    table = pd.concat(tables, ignore_index=True)
    table = table[table["real rows"] >= SMALL[0]]
    worst = (table["distance"] - table["of a resample"]).nlargest(MOST_LISTED).index
    text = (
        f"Among categories of {SMALL[0]} rows or more, those whose other columns are furthest from "
        "the real ones, beyond what a resample would be. The distance is a mean over those columns."
    )
    return [Section("worst_served", "Categories served worst", text, table.loc[worst])]


def _draw(names: list[str], grids: Array, figure: "Figure") -> None:
    panels = charts.panels(figure, ["real", "released", "released less real"], 4.2)
    labels = [charts.short(name, 16) for name in names]
    places = range(len(names) - 1)
    for panel, grid in zip(panels, [*grids, grids[1] - grids[0]], strict=True):
        image = panel.imshow(grid[1:, :-1], "RdBu", vmin=-1, vmax=1, interpolation="none")
        panel.set_xticks(places, labels[:-1], rotation=90)
        panel.set_yticks(places, labels[1:] if panel is panels[0] else [""] * len(places))
    figure.colorbar(image, ax=panels, shrink=0.7)
