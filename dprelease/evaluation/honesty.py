"""Bias and the coverage of intervals, group by group, where a mean error would hide them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from dprelease.evaluation.comparison import (
    Comparison,
    Finding,
    Measure,
    Section,
    holds,
    mean,
    median,
    numbers,
    readable,
)
from dprelease.evaluation.subject import Array

FEWEST = 10  # figures in a group whose coverage or bias is judged
PEAKS = 0.02  # the share of figures that form a group of their own at the top
GOOD_ERROR = 0.1
NOTABLE_BIAS = 0.05
_CHANCE = 0.002  # of calling a sound group faulty
_MOST_LISTED = 10


def by_size(real: Any, released: Any, low: Any = None, high: Any = None) -> pd.DataFrame:
    """A line for each tenth of the figures by real size, and one for the very largest.

    Equal figures stay together, and a few figures make fewer groups.
    """
    figures = _figures(real, released, low, high)
    sizes = figures["real"].to_numpy()
    parts = min(max(len(sizes) // FEWEST, 1), 10)
    levels = [*np.arange(1, parts) / parts, *[1 - PEAKS] * (len(sizes) * PEAKS >= FEWEST)]
    edges = np.unique(np.quantile(sizes, levels, method="lower")) if len(sizes) else sizes
    groups = np.searchsorted(edges, sizes)
    table, ends = _scores(figures, groups), figures["real"].groupby(groups).agg(["min", "max"])
    table.insert(0, "least", ends["min"])
    table.insert(1, "most", ends["max"])
    return table.reset_index(drop=True)


def worst_coverage(table: pd.DataFrame) -> float:
    """The least share of intervals that hold, among groups that are large enough to tell."""
    judged = table[table["figures"] >= min(FEWEST, table["figures"].max())]
    return float(judged["intervals that hold %"].min() / 100)


def judge(
    real: Any,
    released: Any,
    low: Any = None,
    high: Any = None,
    *,
    noun: str,
    confidence: float,
    groups: Mapping[str, tuple[Array, list[str]]] | None = None,
) -> Comparison:
    """`noun` names the figures, such as "cells". Each of `groups` sorts them in a further way, as
    a number for each figure and a label for each number.
    """
    figures, sizes = _figures(real, released, low, high), by_size(real, released, low, high)
    if figures.empty:
        return Comparison([])
    spans = [_span(least, most) for least, most in sizes[["least", "most"]].to_numpy()]
    tables = [sizes.assign(group=[f"{noun} of {span}" for span in spans])]
    text = (
        f"The {noun} in order of their real size. Bias is the mean of released less real: a "
        "method that smooths makes small figures too high and peaks too low."
    )
    sections = [Section("by_size", "Bias and coverage by size", text, sizes)]
    for name, (members, labels) in (groups or {}).items():
        table = _scores(figures, members[figures.index])
        table.insert(0, "group", [f"{name} = {labels[at]}" for at in table.index])
        tables.append(table)
    every = pd.concat(tables, ignore_index=True)
    if len(tables) > 1:
        named = pd.concat(tables[1:], ignore_index=True)
        worst = named.loc[_bias_in_errors(named).nlargest(_MOST_LISTED).index]
        text = "The groups whose bias stands out most from their errors."
        sections.append(Section("by_group", "Bias and coverage by group", text, worst))
    measures = [Measure("bias", "Bias: mean of released less real", mean(figures["error"]))]
    findings = _accuracy(sizes, noun) if len(sizes) > 1 else _one_by_one(figures, noun)
    findings += _bias(every)
    if figures["held"].notna().any():
        label = "Intervals that hold, in the worst group"
        measures.append(Measure("worst_coverage", label, worst_coverage(every), is_share=True))
        findings.append(_intervals(figures, every, noun, confidence))
    return Comparison(measures, sections, findings=findings)


def total_finding(real: float, released: float) -> list[Finding]:
    text = f"The total: {readable(released)} for a real {readable(real)}."
    return [Finding(abs(released - real) <= NOTABLE_BIAS * abs(real), text, ("released_total",))]


def _figures(real: Any, released: Any, low: Any, high: Any) -> pd.DataFrame:
    real, released = numbers(real), numbers(released)
    figures = pd.DataFrame({"real": real, "error": released - real, "held": np.nan, "open": False})
    if low is not None:
        figures["held"] = holds(real, low, high)
        figures["open"] = np.isinf(numbers(low)) | np.isinf(numbers(high))
    return figures[np.isfinite(figures["error"])]


def _scores(figures: pd.DataFrame, groups: Array) -> pd.DataFrame:
    real, error = figures["real"], figures["error"]
    columns = {
        "figures": real.groupby(groups).size(),
        "mean real": real.groupby(groups).mean(),
        "bias": error.groupby(groups).mean(),
        "RMSE": (error**2).groupby(groups).mean() ** 0.5,
        "median error %": 100 * (error / real.where(real != 0)).abs().groupby(groups).median(),
        "intervals that hold %": 100 * figures["held"].groupby(groups).mean(),
    }
    return pd.DataFrame(columns)


def _span(least: float, most: float) -> str:
    return readable(least) if least == most else f"{readable(least)} to {readable(most)}"


def _accuracy(sizes: pd.DataFrame, noun: str) -> list[Finding]:
    sizes = sizes.dropna(subset="median error %")
    poor = np.flatnonzero(sizes["median error %"] > 100 * GOOD_ERROR)
    split, findings = poor[-1] + 1 if len(poor) else 0, []
    for fit, part in ((True, sizes[split:]), (False, sizes[:split])):
        if len(part):
            span, error = _span(part["least"].min(), part["most"].max()), part["median error %"]
            text = (
                f"Single {noun} of {span}: typically off by {readable(round(median(error), 1))}%."
            )
            findings.append(Finding(fit, text))
    return findings


def _one_by_one(figures: pd.DataFrame, noun: str) -> list[Finding]:
    """Of a few figures, a median would hide the one that is wrong."""
    filled = figures[figures["real"] != 0]
    errors = (filled["error"] / filled["real"]).abs()
    good = errors <= GOOD_ERROR
    return [
        Finding(
            fit,
            f"{len(part)} of the {len(figures)} {noun}: off by up to "
            f"{readable(round(100 * part.max(), 1))}%.",
        )
        for fit, part in ((True, errors[good]), (False, errors[~good]))
        if len(part)
    ]


def _bias_in_errors(table: pd.DataFrame) -> pd.Series:
    """In standard errors, as if the figures' errors were independent."""
    scatter = (table["RMSE"] ** 2 - table["bias"] ** 2).clip(lower=1e-18) ** 0.5
    return table["bias"].abs() * (table["figures"] - 1) ** 0.5 / scatter


def _bias(every: pd.DataFrame) -> list[Finding]:
    size = every["bias"].abs()
    notable = (size > NOTABLE_BIAS * every["mean real"].abs()) & (size > every["RMSE"] / 4)
    biased = every[notable & (_bias_in_errors(every) > 4) & (every["figures"] >= FEWEST)]
    findings = []
    for side, worst in (("high", biased[biased["bias"] > 0]), ("low", biased[biased["bias"] < 0])):
        if len(worst):
            line = worst.loc[worst["bias"].abs().idxmax()]
            text = (
                f"Sums or means over {line['group']}: they run {side}, at "
                f"{readable(line['mean real'] + line['bias'])} on average for a real "
                f"{readable(line['mean real'])}."
            )
            findings.append(Finding(False, text))
    return findings


def _intervals(figures: pd.DataFrame, every: pd.DataFrame, noun: str, confidence: float) -> Finding:
    keys = "coverage", "worst_coverage"
    if (share := figures["open"].mean()) > 0.5:
        return Finding(False, f"Saying how sure the {noun} are: {share:.0%} have no bound.", keys)
    every = every.dropna(subset="intervals that hold %")
    held, count = every["intervals that hold %"] / 100, every["figures"]
    chances = bdtr(np.rint(held * count).astype(int), count, confidence)
    line = every.iloc[int(np.argmin(chances))]
    text = f"Saying how sure the {noun} are: {figures['held'].mean():.0%} of the intervals hold"
    if chances.min() * math.sqrt(len(every)) >= _CHANCE:
        return Finding(True, f"{text}, and no group falls short by more than chance.", keys)
    short = f"{line['intervals that hold %']:.0f}% for {line['group']}"
    return Finding(False, f"{text}, and {short}, where {100 * confidence:g}% is claimed.", keys)
