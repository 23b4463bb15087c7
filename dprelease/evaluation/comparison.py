"""What a family's measures return."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dprelease.release.pictures import Drawing


@dataclass(frozen=True)
class Measure:
    """A headline figure. It is NaN where there was nothing to measure."""

    key: str
    label: str
    value: float
    is_share: bool = False

    @property
    def text(self) -> str:
        if self.is_share and math.isfinite(self.value):
            return f"{self.value:.1%}" if self.value >= 0.01 else f"{100 * self.value:.2g}%"
        return readable(self.value)


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    text: str
    table: pd.DataFrame | None = None
    chart: Drawing | None = None


@dataclass(frozen=True)
class Finding:
    """A use that the release is fit for, or not, with the keys of the measures that show it."""

    fit: bool
    text: str
    measures: tuple[str, ...] = ()


@dataclass(frozen=True)
class Comparison:
    measures: list[Measure]
    sections: list[Section] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def __add__(self, other: "Comparison") -> "Comparison":
        return Comparison(
            self.measures + other.measures,
            self.sections + other.sections,
            self.notes + other.notes,
            self.findings + other.findings,
        )


def holds(real: Any, low: Any, high: Any) -> Any:
    """1 where the interval holds the real value, 0 where not, and NaN where there is none."""
    real, low, high = map(numbers, (real, low, high))
    slack = 1e-7 * np.abs(real)  # the ends were rounded for print
    inside = (low - slack <= real) & (real <= high + slack)
    return np.where(np.isnan([real, low, high]).any(axis=0), np.nan, inside)


def coverage(real: Any, low: Any, high: Any) -> float:
    held = holds(real, low, high)
    return mean(held[~np.isnan(held)])


def coverage_measure(share: float) -> Measure:
    return Measure("coverage", "Intervals that hold the real value", share, is_share=True)


def numbers(values: Any) -> Any:
    """Flat floats, with NaN for what is missing."""
    if isinstance(values, pd.Series):
        return values.to_numpy(float, na_value=np.nan)
    return np.asarray(values, dtype=float).ravel()


def mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else math.nan


def median(values: Any) -> float:
    return float(np.median(values)) if len(values) else math.nan


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def listed(names: list[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def readable_column(values: pd.Series) -> list[str]:
    """Shares and percentages get the same decimals all the way down."""
    if values.dtype.kind == "f" and str(values.name).endswith("%"):
        return [readable(v) if pd.isna(v) or 0 < v < 0.05 else f"{v:,.1f}" for v in values]
    if values.dtype.kind == "f" and 0.01 <= values.abs().max() <= 1 and (values % 1).any():
        return [readable(v) if pd.isna(v) else f"{v:.4f}" for v in values]
    return list(map(readable, values))


def readable(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if not isinstance(value, int | float | np.number):
        return str(value)
    size = abs(float(value))
    if 100 <= size < 1e15:
        return f"{value:,.0f}" if size >= 10_000 else f"{value:,.1f}".removesuffix(".0")
    return f"{value + 0:.4g}" if size >= 1 else f"{value + 0:.3g}"
