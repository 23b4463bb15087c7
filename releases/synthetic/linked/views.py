"""Ways to look at one column, from a single contrast to a fine partition. All are public."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from dprelease.engines.base import Table
from dprelease.releases.synthetic.trusted.domain import Floats, Ints
from dprelease.releases.synthetic.trusted.links import Feature

Mask = NDArray[np.bool_]

STEPS = 16  # a score of 1, as an integer
_QUANTILES = 16
_MOST_LABELS = 62
_RARE = 0.01
CONTRAST, IDENTITY = 0, -1  # levels; partitions have 1 and up


@dataclass(frozen=True, eq=False)
class View:
    """`scores` is what is measured. `effects` is the shape in which the model answers to it."""

    feature: int
    level: int
    scores: Ints  # (cells, parts), in steps
    effects: Floats


def feature_of(name: str, ordered: bool, rows: Table) -> Feature:
    """Cells from made-up rows: quantiles, or the commonest labels in order."""
    values = rows.columns[name][~rows.nulls[name]]
    if not ordered:
        labels = pd.Series(values).value_counts().index[:_MOST_LABELS]
        return Feature(name, np.array(labels, dtype=values.dtype), ordered)
    ranked = np.sort(values)
    ends = ranked[np.arange(1, _QUANTILES) * len(ranked) // _QUANTILES] if len(ranked) else ranked
    # A value that fills a whole quantile gets a cell to itself.
    distinct, counts = np.unique(ranked, return_counts=True)
    before_spikes = distinct[:-1][counts[1:] > len(ranked) / _QUANTILES]
    return Feature(name, np.union1d(ends, before_spikes), ordered)


def views_of(number: int, feature: Feature, shares: Floats) -> list[View]:
    """`shares` has the share of the rows in each cell. A column that hardly varies has no view."""
    cells = np.arange(feature.size)
    null, present = cells == feature.size - 2, cells < feature.size - 1
    trend = np.zeros(feature.size)
    contrasts = [_contrast(null, present, shares)]
    if feature.ordered:
        known = shares * (present & ~null)
        ranks = (np.cumsum(known) - known / 2) / max(known.sum(), 1e-12)
        trend = ndtri(ranks.clip(0.02, 0.98)) * (present & ~null)
        trend -= (present & ~null) * np.sum(known * trend) / max(known.sum(), 1e-12)
        cut = np.argmin(abs(np.cumsum(known) - known.sum() / 2))
        contrasts.append(_contrast(cells > cut, present & ~null, shares, trend))
        groupings = [np.where(null, parts, (ranks * parts).astype(int).clip(max=parts - 1))
                     for parts in (3, 6, 16)]  # fmt: skip
    else:
        contrasts.append(_contrast(cells == 0, present, shares))
        places = np.argsort(np.argsort(-shares, kind="stable"))
        groupings = [places.clip(max=parts - 1) for parts in (4, 12, 32)]
    views = [View(number, CONTRAST, *found) for found in contrasts if found]
    parts = 2  # a contrast says all that two would
    for level, groups in enumerate(groupings, start=1):
        member = _members(groups, present, shares)
        if member.shape[1] > parts:
            parts = member.shape[1]
            views.append(View(number, level, STEPS * member, _smooth(member, trend, shares)))
    if parts > 2:
        own = np.eye(feature.size, dtype=np.int64)[:, : len(feature.marks) + feature.ordered]
        views.append(View(number, IDENTITY, STEPS * own, own.astype(float)))
    return views


def _contrast(
    upper: Mask, among: Mask, shares: Floats, trend: Floats | None = None
) -> tuple[Ints, Floats] | None:
    """Two scores of mean zero, so that an error in the other column's histogram cancels."""
    high, low = np.sum(shares * (upper & among)), np.sum(shares * (~upper & among))
    if min(high, low) < _RARE:
        return None
    scores = np.rint(STEPS * np.where(upper, low, -high) / max(high, low) * among)
    effects = scores if trend is None else trend
    scale = np.sum(shares * abs(scores)) / np.sum(shares * scores * effects)
    return scores.astype(np.int64)[:, None], (effects * scale)[:, None]


def _members(groups: Ints, present: Mask, shares: Floats) -> Ints:
    """Which cells are in each group. Groups with next to no rows join the last that has some."""
    filled = np.flatnonzero(np.bincount(groups, shares * present) > _RARE / 10)
    if not len(filled):
        return np.zeros((len(groups), 0), dtype=np.int64)
    joined = (np.searchsorted(filled, groups, side="right") - 1).clip(0)
    return np.asarray((joined[:, None] == np.arange(len(filled))) & present[:, None], np.int64)


def _smooth(member: Ints, trend: Floats, shares: Floats) -> Floats:
    """Steps between groups, with their overall slope carried on within each group."""
    weights = np.sum(member * shares[:, None], axis=0)
    means = np.sum(member * (shares * trend)[:, None], axis=0) / weights
    within = trend - np.sum(member * means, axis=1)
    slope = weights * means / max(np.sum(weights * means**2), 1e-3)
    return np.asarray(member + np.outer(within, slope))
