"""Noisy figures beside exact ones, row by row."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dprelease.evaluation import charts, honesty
from dprelease.evaluation.comparison import (
    Comparison,
    Measure,
    Section,
    coverage,
    coverage_measure,
    mean,
    median,
    numbers,
)
from dprelease.evaluation.subject import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ANSWERS = 100
_MOST_FIGURES_DRAWN = 8
_MOST_POINTS = 500

Intervals = Mapping[str, tuple[str, str] | None]
"""Each noisy column, and the two that hold its interval."""


def beside(
    released: pd.DataFrame,
    exact: pd.DataFrame,
    keys: list[str],
    figures: Intervals,
    confidence: float = 0.95,
) -> Comparison:
    """`exact` has the same rows in the same order. A figure that it lacks is not scored."""
    parts = {
        name: np.array(
            [numbers(exact[name]), numbers(released[name])]
            + [numbers(released[end]) for end in ends or ()]
            + [np.full(len(released), np.nan)] * (0 if ends else 2)
        )
        for name, ends in figures.items()
    }
    known = {name: part[:, np.isfinite(part[:2]).all(axis=0)] for name, part in parts.items()}
    scores = pd.DataFrame([{"figure": name, **_scores(*part)} for name, part in known.items()])
    measures = [Measure("rows", "Rows released", len(released))]
    if not known:
        return Comparison(measures)
    for name, error, percent in scores[["figure", "mean error", "median error %"]].to_numpy():
        measures += [
            Measure(f"mean_error:{name}", f"{name}: mean error", error),
            Measure(f"relative_error:{name}", f"{name}: median error", percent / 100, True),
        ]
    judged = {
        name: honesty.judge(*part, noun=f"{name!r} figures", confidence=confidence)
        for name, part in known.items()
    }
    measures += [
        Measure(f"bias:{name}", f"{name}: bias", bias)
        for name, bias in scores[["figure", "bias"]].to_numpy()
    ]
    if any(figures.values()):
        real, _, low, high = np.hstack(list(known.values()))
        measures.append(coverage_measure(coverage(real, low, high)))
        worst = [m for each in judged.values() for m in each.measures if m.key == "worst_coverage"]
        measures += sorted(worst, key=lambda measure: measure.value)[:1]
    drawn = dict(list(known.items())[:_MOST_FIGURES_DRAWN])
    text = "Each released figure against the exact one. Points on the line have no error."
    chart = partial(_draw, drawn) if len(released) > 2 else None
    errors = Section("errors", "Errors", text if chart else "For each figure.", scores, chart)
    sections = [errors, _answers(released[keys], parts)]
    findings = []
    for name, each in judged.items():
        findings += each.findings
        sections += [
            replace(part, key=f"{part.key}:{name}", title=f"{part.title}: {name}")
            for part in each.sections
            if part.table is not None and len(part.table) > 1
        ]
    return Comparison(measures, sections, findings=findings)


def _scores(real: Array, noisy: Array, low: Array, high: Array) -> dict[str, float]:
    error, filled = np.abs(noisy - real), real != 0
    return {
        "mean error": mean(error),
        "bias": mean(noisy - real),
        "largest error": error.max() if len(error) else np.nan,
        "median error %": 100 * median(error[filled] / np.abs(real[filled])),
        "median half-width": median((high - low)[high - low < np.inf]) / 2,
        "intervals that hold %": 100 * coverage(real, low, high),
    }


def _answers(keys: pd.DataFrame, parts: dict[str, Array]) -> Section:
    """One line for each figure of each row; if those are too many, the worst of each figure."""
    each, tables = max(1, MOST_ANSWERS // len(parts)), []
    for name, (real, noisy, low, high) in parts.items():
        rows = np.sort(np.argsort(-np.nan_to_num(np.abs(noisy - real)), kind="stable")[:each])
        groups = [", ".join(map(_label, key)) for key in keys.iloc[rows].to_numpy(object)]
        values = {"exact": real, "released": noisy, "error": noisy - real, "low": low, "high": high}
        table = {"group": groups, "figure": name} | {k: v[rows] for k, v in values.items()}
        tables.append(pd.DataFrame(table))
    table = pd.concat(tables, ignore_index=True)
    text = "Every answer." if len(keys) <= each else f"The {each} worst of each figure."
    return Section("answers", "Answers", text, table if keys.shape[1] else table.iloc[:, 1:])


def _label(key: object) -> str:
    return "(empty)" if pd.isna(key) else str(key).removesuffix(" 00:00:00")


def _draw(parts: dict[str, Array], figure: "Figure") -> None:
    for panel, part in zip(charts.panels(figure, list(parts), 3.2), parts.values(), strict=True):
        worst = np.argsort(-np.abs(part[1] - part[0]))[: _MOST_POINTS // 10]
        some = np.arange(0, part.shape[1], 1 + part.shape[1] // _MOST_POINTS)
        real, noisy, low, high = part[:, np.union1d(worst, some)]
        bounded = high - low < np.inf
        panel.vlines(real[bounded], low[bounded], high[bounded], charts.RELEASED, alpha=0.25)
        panel.plot(real, noisy, "o", markersize=3, color=charts.RELEASED)
        panel.plot(np.sort(real), np.sort(real), color=charts.REAL, linewidth=1, zorder=0)
        panel.set(xlabel="exact", ylabel="released")
        panel.locator_params("x", nbins=5)
