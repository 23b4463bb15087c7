"""One linear regression, fitted to the real rows and to the synthetic ones."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from dprelease.evaluation.comparison import Comparison, Finding, Measure, Section, mean, median
from dprelease.evaluation.subject import Array
from dprelease.releases.synthetic.evaluation.marginals import Coded

MOST_PREDICTORS, MOST_LEVELS, FEWEST_ROWS = 5, 5, 50
_MOST_CANDIDATES = 30
_LEAST_GAIN = 0.005  # in the share of variance explained
_CLEAR = 4  # standard errors
_GOOD_SHIFT = 0.1


class _Terms(NamedTuple):
    """One column's regressors: the real rows, then the synthetic ones."""

    names: list[str]
    values: Array


def compare(target: Coded, columns: list[Coded], rows: Mapping[str, list[Array]]) -> Comparison:
    """`rows` has what `Split.pick` gives for each column: two real parts and a synthetic one."""
    train, test, made = rows[target.name]
    real = np.arange(len(train) + len(test) + len(made)) < len(train) + len(test)
    y, what = np.concatenate(rows[target.name]).astype(float), target.name
    if not target.ordered:
        level = min(1, target.size - 1)
        y, what = (y == level) * 1.0, f"whether {what} is {target.labels[level]}"
    real, made = real & ~np.isnan(y), ~real & ~np.isnan(y)
    if min(real.sum(), made.sum()) < FEWEST_ROWS or not np.ptp(y[real]):
        return Comparison([])
    every = (_terms(c, np.concatenate(rows[c.name]), real) for c in columns if c is not target)
    chosen = _forward([terms for terms in every if terms.names], y, real)
    if not chosen:
        return Comparison([])
    x = np.hstack([terms.values for terms in chosen])
    (truth, error), (found, naive) = (_fit(x[side], y[side]) for side in (real, made))
    table = pd.DataFrame({"term": [name for terms in chosen for name in terms.names]}).assign(
        real=truth, released=found, **{"naive standard error": naive}
    )
    table["moved %"] = (
        100 * (found - truth) / np.where(abs(truth) > _CLEAR * error, abs(truth), np.nan)
    )
    shift = median(table["moved %"].dropna().abs()) / 100
    held = mean(abs(found - truth) <= 1.96 * naive)
    text = (
        f"A linear regression of {what} on the columns that explain most of it in the real rows. "
        "A level is set against its column's commonest, and times are in microseconds. A move is "
        "given where the real coefficient is clear. Naive standard errors know nothing of the "
        "noise, so they are too small: `release regression` gives honest ones."
    )
    measures = [
        Measure("coefficient_shift", "Median move of a regression's coefficients", shift, True),
        Measure("coefficient_coverage", "Naive 95% intervals that hold the real one", held, True),
    ]
    reading = f"A regression of {what}: its coefficients typically move by {shift:.0%}."
    findings = [Finding(shift <= _GOOD_SHIFT, reading, ("coefficient_shift",))]
    section = Section("regression", "A regression fitted to each", text, table)
    return Comparison(measures, [section], findings=findings if np.isfinite(shift) else [])


def _terms(column: Coded, values: Array, real: Array) -> _Terms:
    if column.ordered:
        empty = np.isnan(values)
        filled = np.where(empty, mean(values[real & ~empty]), values)
        found = {column.name: filled, f"{column.name} is empty": empty}
    else:
        levels = range(1, min(column.size, MOST_LEVELS + 1))
        found = {f"{column.name}[{column.labels[at]}]": values == at for at in levels}
        found[f"{column.name}[any other]"] = values > MOST_LEVELS
    varied = {name: part * 1.0 for name, part in found.items() if np.ptp(part[real] * 1.0) > 0}
    return _Terms(list(varied), np.array(list(varied.values())).T)


def _forward(candidates: list[_Terms], y: Array, real: Array) -> list[_Terms]:
    def unexplained(some: list[_Terms]) -> float:
        x = _standardized(np.hstack([terms.values[real] for terms in some]))[0]
        centred = y[real] - y[real].mean()
        return float(
            np.var(centred - x @ np.linalg.pinv(x.T @ x) @ (x.T @ centred)) / np.var(centred)
        )

    candidates = sorted(candidates, key=lambda terms: unexplained([terms]))[:_MOST_CANDIDATES]
    chosen: list[_Terms] = []
    left = 1.0
    while candidates and len(chosen) < MOST_PREDICTORS:
        after = [unexplained([*chosen, terms]) for terms in candidates]
        if left - min(after) < max(_LEAST_GAIN, 20 / real.sum()):
            break
        chosen.append(candidates.pop(int(np.argmin(after))))
        left = min(after)
    return chosen


def _standardized(x: Array) -> tuple[Array, Array]:
    scales = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
    return (x - x.mean(axis=0)) / scales, scales


def _fit(x: Array, y: Array) -> tuple[Array, Array]:
    """Least squares with an intercept: the slopes, and their usual standard errors."""
    (x, scales), y = _standardized(x), y - y.mean()
    inverse = np.linalg.pinv(x.T @ x, rcond=1e-10)
    slopes = inverse @ (x.T @ y)
    variance = np.sum((y - x @ slopes) ** 2) / max(1, len(y) - len(slopes) - 1)
    return slopes / scales, np.sqrt(variance * inverse.diagonal().clip(0)) / scales
