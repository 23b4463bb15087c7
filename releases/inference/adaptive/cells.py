"""Less error in single cells, from one flat measurement: nonparametric empirical Bayes.

Cells are sorted into classes by what the cells around them suggest. Each class's distribution of
true counts is fitted to its noisy counts, and each cell becomes its posterior mean. Counts far
above the noise or above their neighbours, and classes too small to learn from, stay as measured or
close to it. Only cells along an ordered axis count as being around a cell.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from dprelease.mechanisms import Gaussian, Laplace
from dprelease.metering import Noisy
from dprelease.releases.inference.adaptive.halving import Array
from dprelease.releases.inference.adaptive.peaks import peak_height, standing_out
from dprelease.releases.inference.adaptive.windows import window_means

REACH = 60  # in noise scales: larger counts are left alone
MARGIN = 12  # the prior reaches this much further, so that its end pulls on nothing
LEAST_CLASS = 128
MOST_FITTED = 100_000  # cells that the prediction's weights are fitted to
TILTED = 6  # in noise scales: the counts that give way when the total is too high
MOST_TILT = 1.0
FIT_ROUNDS = 60
BLUR = 0.06  # each round spreads a count by this part of itself


def denoise(measured: Noisy, ordered: Sequence[bool]) -> Array:
    """Posterior means of counts that were each measured once."""
    noisy, noise = measured.values.astype(float), measured.noise
    estimate = _posterior_means(noisy, np.zeros(noisy.shape, int), noise)
    if noisy.size >= 2 * LEAST_CLASS and any(ordered):
        classes = _classes(_predict(estimate, noise.scale, ordered))
        estimate = _posterior_means(noisy, classes, noise)
    peaks = standing_out(noisy, noise.variance, estimate, ordered, peak_height(noise.variance))
    return np.where(peaks, noisy, estimate)


def _predict(estimate: Array, scale: float, ordered: Sequence[bool]) -> Array:
    """Each cell's level on a log-like scale, by regression on the cells around it."""
    unit = max(scale, 0.5)
    level = np.log1p(estimate / unit)
    clues = [np.ones(level.size, np.float32)]
    clues += [clue.astype(np.float32).ravel() for clue in _surroundings(level, ordered)]
    every = level.size // MOST_FITTED | 1
    sample = np.column_stack([clue[::every] for clue in clues]).astype(float)
    weights = np.linalg.lstsq(sample, level.ravel()[::every], rcond=1e-6)[0]
    predicted = sum(weight * clue for weight, clue in zip(weights, clues, strict=True))
    return np.reshape(predicted, level.shape)


def _surroundings(level: Array, ordered: Sequence[bool]) -> Iterator[Array]:
    """Means near each cell and along its lines, and the product of its margins; all without it."""
    near = [axis for axis, size in enumerate(level.shape) if size > 1 and ordered[axis]]
    windows = [([axis], width) for axis in near for width in (3, 9)]
    windows += [(near, 3), (near, 7)] if len(near) > 1 else [(near, 65)] * len(near)
    for along, width in windows:
        size = [width if axis in along else 1 for axis in range(level.ndim)]
        yield window_means(level, size, "constant") - level / width ** len(along)
    if len(near) < 2:
        # The sum of the only line, less the cell, would give the cell away.
        lines = (axis for axis in near if level.shape[axis] < level.size)
        yield from (level.sum(axis, keepdims=True) - level for axis in lines)
        return
    total = level.sum(tuple(near), keepdims=True) - level + 1e-9
    independent = total.copy()
    for axis in near:
        yield level.sum(axis, keepdims=True) - level
        others = tuple(other for other in near if other != axis)
        independent *= np.maximum(level.sum(others, keepdims=True) - level, 0) / total
    yield independent
    yield np.log1p(independent)


def _classes(predicted: Array) -> Array:
    """Bands of the prediction, narrow near zero, merged until each can be learned from."""
    marks = np.concatenate([0.02 * 1.6 ** np.arange(7), np.arange(0.5, 4.5, 0.2)])
    bands = np.searchsorted(marks, predicted)
    merged, number, held = [], 0, 0
    remaining = predicted.size
    for size in np.bincount(bands.ravel()):
        if held >= LEAST_CLASS and remaining >= LEAST_CLASS:
            number, held = number + 1, 0
        merged.append(number)
        held, remaining = held + size, remaining - size
    return np.asarray(np.array(merged)[bands])


def _posterior_means(noisy: Array, classes: Array, noise: Laplace | Gaussian) -> Array:
    scale = noise.scale
    step = max(1, int(scale / 3))
    unit = max(scale, 1)
    grid = np.arange(0, (REACH + MARGIN) * unit, step, dtype=float)
    places = np.rint(np.clip(noisy / step, 0, len(grid))).astype(np.int64)
    tallies = np.bincount(
        (classes * (len(grid) + 1) + places).ravel(),
        minlength=(classes.max() + 1) * (len(grid) + 1),
    ).reshape(-1, len(grid) + 1)[:, :-1]
    likelihood = _likelihood(grid, noise)
    priors = _fit_priors(tallies, likelihood, grid, step / unit)
    places = np.minimum(places, len(grid) - 1)
    clipped = np.maximum(noisy, 0)

    def shifts(tilt: float) -> Array:
        tilted = priors * np.exp(-tilt * np.minimum(grid / unit, TILTED))
        moved = (tilted * grid) @ likelihood / (tilted @ likelihood) - grid
        return np.where(grid < REACH * unit, moved, 0)

    def excess(tilt: float) -> float:
        return float((tallies * shifts(tilt)).sum() + gained)

    # Many empty cells each keep a trace of a row. Lean the priors towards zero until the cells
    # add up to no more than the noisy ones do, whose total is unbiased.
    gained = (clipped - noisy).sum()
    tilt = 0.0
    if noisy.size >= LEAST_CLASS and excess(0) > 0:
        tilts = np.linspace(0, MOST_TILT, 1024).tolist()
        tilt = tilts[bisect_left(tilts, True, hi=len(tilts) - 1, key=lambda t: excess(t) <= 0)]
    moved = shifts(tilt)
    between = np.gradient(moved, step, axis=1)[classes, places] * (clipped - grid[places])
    return np.asarray(np.maximum(clipped + (moved[classes, places] + between).round(6), 0))


def _likelihood(grid: Array, noise: Laplace | Gaussian) -> Array:
    """Of each noisy count (column) for each true one (row), up to a factor for each column.

    Noisy counts up to zero share the first column: under Laplace noise they all say the same.
    """
    distances = grid / max(noise.scale, 1e-3)
    masses = np.exp(-distances if isinstance(noise, Laplace) else -(distances**2) / 2)
    places = np.arange(len(grid))
    likelihood = masses[abs(places[:, None] - places)]
    likelihood[:, 0] = np.cumsum(masses[::-1])[::-1]
    return np.asarray(likelihood)


def _fit_priors(tallies: Array, likelihood: Array, grid: Array, floor: float) -> Array:
    """Smoothed EM. A flat `floor` of imagined cells keeps chance clusters from pulling."""
    blur = np.exp(-0.5 * ((grid[:, None] - grid) / (BLUR * grid[:, None] + 1e-9)) ** 2)
    blur /= blur.sum(1, keepdims=True)
    priors = np.ones(tallies.shape)
    priors[:, 0] += tallies[:, 0]
    for _ in range(FIT_ROUNDS):
        priors = (priors * ((tallies / (priors @ likelihood)) @ likelihood.T)) @ blur + floor
    return priors
