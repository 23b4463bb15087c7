"""Sampled values of rows that each join a surrogate for the training data, alone.

Coalitions come from the surrogate, so a value depends on that and on its own row, and on no other.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from dprelease.valuation.checkpoints import fingerprint
from dprelease.valuation.sampling import average
from dprelease.valuation.settings import Settings
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array, Examples

_PROBES = 200
_MOST_SAMPLES = 100


def average_gains(
    kind: str,
    gains: Callable[[Examples, np.random.Generator], Array],
    surrogate: Task,
    rows: Examples,
    settings: Settings,
) -> Values:
    """Convergence is judged on probes from the surrogate, so no real row decides when to stop."""
    probes = surrogate.draw(_PROBES, np.random.default_rng(0))
    game = fingerprint(kind, surrogate, settings, rows.features, rows.labels, rows.weights)
    draw = partial(gains, probes + rows)
    found = average(
        draw, _PROBES + len(rows), settings, game=game, most=_MOST_SAMPLES, watched=_PROBES
    )
    errors = None if found.std_errors is None else found.std_errors[_PROBES:]
    return replace(found, values=found.values[_PROBES:], std_errors=errors)


def population(surrogate: Task) -> int:
    """The number of rows that a surrogate stands for."""
    return max(round(float(surrogate.train.weights.sum())), 1)
