"""The covariance of an estimate, from noisy values alone."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dprelease.glm.design import Floats

_EXCESS = 0.5  # by how much of the norm a clipped score exceeds it, if tails fall as a cube
_SURE = 2.5  # standard deviations


class Noisy(NamedTuple):
    value: Floats
    error: float  # the standard deviation of an entry; of a matrix, one off its diagonal


class Evidence(NamedTuple):
    """What the last Newton step rested on, in whitened coordinates."""

    score: Noisy
    curvature: Noisy
    spread: Noisy  # the sum of the outer products of the records' scores
    step: Floats
    shortfall: float  # the share of the step by which it may have missed
    clipped: float  # the clipping norm, times the number of records that it may have cut


def covariance(
    evidence: Evidence, basis: Floats, wide: float, linear: bool, norm: int
) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """For the scaled terms: the whole covariance, that of sampling, and the undetermined terms.

    It is a sandwich. The bread is a low estimate of the curvature. The filling adds the scores'
    own spread, their noise, an allowance for what clipping took away, and what the curvature's
    noise did to the last step. A direction whose curvature could be zero gets a `wide` error.
    """
    score, curvature, spread, step, shortfall, clipped = evidence
    terms = len(step)
    values, vectors = np.linalg.eigh(curvature.value)
    error = curvature.error
    # The k least values sum to at most the noise's trace on any k directions without curvature.
    could_be_zero = values.cumsum() < _SURE * error * np.sqrt(2 * np.arange(1, terms + 1))
    weak = np.logical_or.accumulate(could_be_zero[::-1])[::-1]
    low = np.where(weak, np.maximum(values, 2 * error), values - error)
    directions = basis.T @ vectors
    bread = (directions / low) @ vectors.T
    sampling = bread @ _filling(spread, (vectors * low) @ vectors.T) @ bread.T
    lost = (_EXCESS * clipped) ** 2 / terms ** (2 / norm)
    noise = score.error**2 + lost + error**2 * float(step @ step)
    untaken = directions * (vectors.T @ score.value / low - vectors.T @ step)
    total = sampling + noise * bread @ bread.T + untaken @ untaken.T
    total += shortfall**2 * np.outer(basis.T @ step, basis.T @ step)
    free = wide * directions[:, weak] / np.abs(directions[:, weak]).max(axis=0, initial=1e-300)
    undetermined = (free**2).sum(axis=1) > np.maximum(np.diag(total), (wide / 20) ** 2)
    undetermined |= (free**2).sum(axis=1) > (wide / 2) ** 2
    undetermined |= np.diag(total) > (20 * wide) ** 2  # collinear, but for rounding
    total += free @ free.T
    if not linear:  # under separation the sandwich stays small while the estimate runs away
        moved = np.abs(basis.T @ step)
        reach = np.diag(bread @ bread.T)
        running = (moved > 0.25) & (moved**2 > 9 * noise * reach)
        running |= (moved > 0.7) & (moved**2 > 4 * score.error**2 * reach)  # such steps are near 1
        running |= (directions**2 / low).sum(axis=1) > (4 * wide) ** 2
        total += np.diag(running * (4 * wide) ** 2)
        undetermined |= running
    return total, sampling, undetermined


def _filling(spread: Noisy, curvature: Floats) -> Floats:
    """The scores' spread, drawn towards a multiple of the curvature as far as noise hides it."""
    terms = len(curvature)
    trace = max(np.trace(spread.value), 0) + spread.error * math.sqrt(terms)
    model = curvature * trace / np.trace(curvature)
    off = spread.value - model
    trust = max(0, 1 - spread.error**2 * terms * (terms + 1) / max(np.sum(off**2), 1e-300))
    values, vectors = np.linalg.eigh(model + trust * off)
    return np.asarray((vectors * (values.clip(0) + trust * spread.error / 2)) @ vectors.T)
