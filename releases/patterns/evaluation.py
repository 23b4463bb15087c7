"""Released patterns beside those that the same request finds with next to no noise."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from dprelease import releases
from dprelease.accounting.budget import MOST_EPSILON
from dprelease.errors import PrivacyWarning
from dprelease.evaluation.answers import beside
from dprelease.evaluation.comparison import Comparison, Finding, Measure, Section, mean
from dprelease.evaluation.subject import Array, Subject
from dprelease.releases.patterns.request import MOST_TOP
from dprelease.runtime.spending import order_of

_DEPTH = 3  # times `top`, since some released patterns lie below it
_GOOD_PRECISION = 0.8
_NONE = "Naming the most frequent: nothing was listed."
_OF_THE_METHOD = ("truncate", "max_baskets")  # what these cut off counts as error


def compare(subject: Subject) -> Comparison:
    released, top = subject.release.table, subject.parameters["top"]
    real = _reference(subject, min(_DEPTH * top, MOST_TOP))
    rows = _matches(released, real)
    exact = real[["support"]].reindex(rows)
    supports, first = exact["support"].to_numpy(float), real.head(top)
    found = beside(released, exact, ["pattern"], {"support": ("low", "high")}, subject.confidence)
    # A pattern that ties with the last of the top belongs there as much as that one does.
    precision = mean(supports >= first["support"].min())
    missed = first.loc[~first.index.isin(rows), ["pattern", "support"]].reset_index(drop=True)
    note = (
        f"Exact supports are those of the first {len(real):,} patterns that `auto` finds at "
        f"epsilon {MOST_EPSILON:,}. A released pattern that is not among them has none."
    )
    in_top = Measure("precision", f"Released patterns in the real top {top}", precision, True)
    section = Section("missed", "Missed", "In the real top, but not released.", missed)
    text = f"Naming the most frequent: {in_top.text} of those listed are in the real top {top}."
    finding = Finding(
        precision >= _GOOD_PRECISION, text if len(released) else _NONE, ("precision",)
    )
    return Comparison([in_top], findings=[finding]) + found + Comparison([], [section], [note])


def _reference(subject: Subject, top: int) -> pd.DataFrame:
    """Mined by the family's own code, so a support means just what it does in the release."""
    asked: dict[str, Any] = subject.parameters | {"top": top}
    for name in asked.values():
        if isinstance(name, str) and name in subject.release.schema.columns:
            subject.column(name)  # refuses one whose schema has changed
    options = {key: value for key, value in asked.items() if key not in _OF_THE_METHOD}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PrivacyWarning)
        order = order_of(
            releases.patterns(
                subject.data, **options, epsilon=MOST_EPSILON, delta=1e-3, dry_run=True
            )
        )
    return order.plan.run(order.meter(order.allowance), order.rows()).table


def _matches(released: pd.DataFrame, real: pd.DataFrame) -> Array:
    """Each released pattern's row in `real`, or −1. A place is the first whose box holds it."""
    if "x_min" not in real:
        return np.asarray(pd.Index(real["pattern"]).get_indexer(released["pattern"]))
    inside = np.ones((len(released), len(real) + 1), dtype=bool)
    for side in "xy":
        centres = released[side].to_numpy()[:, None]
        low, high = (real[f"{side}_{end}"].to_numpy() for end in ("min", "max"))
        inside[:, :-1] &= (low <= centres) & (centres <= high)
    first = inside.argmax(axis=1)  # the last column stands for no place
    return np.where(first < len(real), first, -1)
