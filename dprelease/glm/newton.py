"""Noisy Newton steps on clipped scores.

1. `find_scales` gives each term's centre and spread, and so a first guess at the curvature.
2. A few cheap steps come near the answer. After each, the coordinates are whitened by the noisy
   curvature, so that a record's norm is spent evenly on all directions.
3. Clipping norms are selected that few records exceed.
4. Most of the budget goes on further gradients. The estimate is one Newton step from the mean of
   their points by the mean of their values, so each serves both to converge and to cancel noise.

Every choice here follows from public facts and earlier noisy answers.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.scanning import Blocks
from dprelease.glm import trusted
from dprelease.glm.design import INTERCEPT, NUMBER, Design, Floats, Shape
from dprelease.glm.scales import Scales, find_scales
from dprelease.glm.trusted import Clips, Point
from dprelease.glm.variance import Evidence, Noisy, covariance
from dprelease.metering import Meter, Records, Sensitivity

_MOST_ROUNDS = 24
_GRID = 2.0 ** (np.arange(160) / 8)  # candidate norms, as multiples of the least
_PRIOR_POWER = 5  # a candidate's weight falls as this power of its size


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    covariance: Floats  # of sampling, noise and clipping together
    sampling: Floats  # the part of each variance that is due to sampling
    undetermined: NDArray[np.bool_]
    records: float  # noisy
    clipped: float  # about how many records the clipping norm was allowed to cut


class Shares(NamedTuple):
    """Of the whole budget. The final gradients take what is left."""

    first_scores: Fraction
    first_curvatures: Fraction
    selection: Fraction  # for each of two norms
    curvature: Fraction
    spread: Fraction


_SHARES = {
    1: Shares(*(Fraction(n, 100) for n in (10, 12, 6, 20, 4))),
    2: Shares(*(Fraction(n, 200) for n in (8, 14, 4, 24, 5))),
}


def fit(
    meter: Meter,
    blocks: Records[Blocks],
    design: Design,
    shape: Shape,
    ridge: Floats | float = 0,
    share: Fraction = Fraction(1),
) -> Fit:
    """Spend `share` of what `meter` has left. `ridge` is a penalty on each coefficient."""
    meter.rebase()
    scales = find_scales(meter, blocks, design, shape, share)
    solver = _Solver(meter, blocks, design, shape, scales, ridge, share)
    solver.approach()
    return solver.finish()


class _Solver:
    """Curvatures and scores are in the coordinates of `point.basis`, where the curvature of all
    records is about `size` times the identity.
    """

    def __init__(
        self,
        meter: Meter,
        blocks: Records[Blocks],
        design: Design,
        shape: Shape,
        scales: Scales,
        ridge: Floats | float,
        share: Fraction,
    ) -> None:
        self.meter, self.blocks, self.shape, self.scales = meter, blocks, shape, scales
        self.norm = 2 if meter.allowance.gaussian else 1
        self.share, self.shares = share, Shares(*(share * part for part in _SHARES[self.norm]))
        self.size, self.terms = scales.size, len(shape.kinds)
        self.linear = shape.family == "linear"
        mean, spread, numbers = scales.mean[:-2], scales.spread[:-2], shape.kinds == NUMBER
        centred = shape.kinds[0] == INTERCEPT
        centre = np.where(numbers & centred, mean, 0)
        scale = np.where(numbers, np.hypot(spread, mean - centre), 1)
        start, self.weight = _start(shape, scales)
        coefficients = np.where(shape.kinds == INTERCEPT, start, 0.0)
        self.ridge = ridge / scale**2
        # A level with fewer records than this is lost in the noise of the curvature.
        rare = min(0.25, max(1, self._blur(self.shares.curvature) / 2) / self.size)
        self.moments = _guessed_moments(shape.kinds, (mean - centre) / scale, rare)
        basis = _inverse_root(self.moments * self.weight * scales.rows_each)
        self.point = Point(design, shape, self.norm, centre, scale, coefficients, _rounded(basis))
        self.typical = self.terms ** (1 / self.norm) * (1 if self.norm == 2 else 0.7)
        self.deviation = 1.0  # of one coordinate of a record's score
        if self.linear:
            self.deviation = math.hypot(scales.spread[-2], 0 if centred else scales.mean[-2])
        self.moved = math.inf  # the last step's typical change in the linear predictor
        self.least_deviation = self.deviation * 1e-7
        self.curvature = np.eye(self.terms) * self.size
        self.blur = self._blur(self.shares.curvature) * 2 * self.typical**2 / self.size

    def _error(self, share: Fraction) -> float:
        """The noise in a sum of vectors of norm 1."""
        bound = Sensitivity(l1=2**20).times(self.blocks.max_contribution)
        return math.sqrt(self.meter.allowance.noise(bound, share).variance) / 2**20

    def _blur(self, share: Fraction) -> float:
        """The spectral norm of the noise in a sum of outer products of vectors of norm 1."""
        diagonal, other = trusted.triangle_weights(self.norm)
        return 2 * math.sqrt(self.terms) * self._error(share) * diagonal / other

    def approach(self) -> None:
        precise = self.blur < 0.01
        rounds = (3 if precise else 2) if self.linear else _MOST_ROUNDS if precise else 4
        for done in range(rounds):
            # Where noise is slight, early rounds are the likeliest to be needed.
            part = Fraction(1, rounds)
            if rounds == _MOST_ROUNDS:
                part = Fraction(1, 12 if done < 6 else 36)
            score_share = self.shares.first_scores * part
            curvature_share = self.shares.first_curvatures * part
            clips = Clips(
                max(self._least_clip(2), self._free_clip(score_share)),
                max(1.5 * self.typical, self._free_curvature_clip(curvature_share)),
                matched=True,
            )
            self.point = replace(self.point, damped=not precise or self.moved > 0.1)
            sums = trusted.derivatives(self.blocks, self.point, clips)
            score, mean_norm = self._score(sums, clips, score_share)
            curvature = self._matrix(sums, 0, clips.curvature, curvature_share)
            self.curvature = _denoised(curvature, self.size)
            step = self._step(score.value)
            self._move(step)
            values = np.linalg.eigvalsh(self.curvature) / self.size
            if self.linear or self.shape.family == "poisson" or self.shape.unit_rows:
                self.deviation = max(1.25 * mean_norm / self.typical, self.least_deviation)
            self._whiten()
            if precise and (values[0] > 0.05 if self.linear else self.moved < 0.01):
                break

    def finish(self) -> Fit:
        self.point = replace(self.point, damped=False)
        shares = self.shares
        clips, clipped = self._select_clips()
        steps = 1 if self.blur < 0.01 else 4 if self.blur < 0.5 else 12
        share = (self.meter.left - (1 - self.share) - shares.curvature - shares.spread) / steps
        points, scores = [], []
        for done in range(steps):
            curved, last = done == steps // 3, done == steps - 1
            wanted = Clips(clips.score, clips.curvature if curved else None, spread=last)
            sums = trusted.derivatives(self.blocks, self.point, wanted)
            score = self._score(sums, wanted, share)[0]
            if curved:
                curvature = self._matrix(sums, 0, clips.curvature, shares.curvature)
                self.curvature = _denoised(curvature, self.size)
            points.append(self.point.coefficients)
            scores.append(score.value)
            if not last:
                self._move(self._step(score.value))
        spread = self._matrix(sums, 1, clips.score, shares.spread)
        first = steps // 3 if steps > 4 else 0  # those before were still far off
        self.point = replace(self.point, coefficients=np.mean(points[first:], axis=0))
        score = Noisy(np.mean(scores[first:], axis=0), score.error / math.sqrt(steps - first))
        step = self._step(score.value)
        self._move(step)
        return self._result(
            Evidence(score, curvature, spread, step, clipped * clips.score), clipped
        )

    def _result(self, evidence: Evidence, clipped: float) -> Fit:
        point = self.point
        wide = 5 * (
            math.hypot(self.scales.spread[-2], 1e-9 * self.scales.mean[-2]) if self.linear else 1
        )
        total, sampling, undetermined = covariance(
            evidence, point.basis, wide, self.linear, self.norm
        )
        back = np.diag(1 / point.scale)
        back[0] -= point.centre / point.scale
        return Fit(
            back @ point.coefficients,
            back @ total @ back.T,
            np.diag(back @ sampling @ back.T),
            undetermined,
            self.scales.records,
            clipped,
        )

    def _least_clip(self, multiple: float) -> float:
        """With a rare outcome, the few records that have it must not all be clipped."""
        one_event = 0 if self.linear else 1 / math.sqrt(self.weight * self.scales.rows_each)
        return self.typical * max(multiple * self.deviation, 0.7 * one_event)

    def _free_clip(self, share: Fraction) -> float:
        """A norm so low that its noise is a small part of the sampling error."""
        return min(0.1 / self._error(share), 30) * self.deviation * math.sqrt(self.size)

    def _free_curvature_clip(self, share: Fraction) -> float:
        return math.sqrt(self.size * min(0.01 / self._blur(share), 4 * self.terms))

    def _select_clips(self) -> tuple[Clips, float]:
        share = self.shares.selection
        least = (
            max(
                self._least_clip(1) / (4 if self.linear else 1), self._free_clip(self.share / 2) / 2
            ),
            max(self.typical, self._free_curvature_clip(self.shares.curvature)),
        )
        grids = np.outer(least, _GRID)
        counts = trusted.norm_counts(self.blocks, self.point, grids)
        rate = float(self.meter.allowance.selector(Fraction(1), True, share).epsilon)
        records = _PRIOR_POWER * self.blocks.max_contribution / rate  # worth a factor of e
        chosen = []
        for which, grid in enumerate(grids):
            penalties = np.log(_GRID) * records * trusted.SCORE_UNIT
            whole = np.array([int(penalty) for penalty in penalties], dtype=object)
            chosen.append(grid[self.meter.select(trusted.few_clipped(counts, which, whole), share)])
        return Clips(*chosen), records / 3

    def _score(self, sums: Records[Any], clips: Clips, share: Fraction) -> tuple[Noisy, float]:
        """The gradient, and an upper estimate of the mean norm of a clipped score."""
        noisy = self.meter.noise(trusted.score_sum(sums, self.norm), share)
        step = clips.score * trusted.with_size(self.norm) / trusted.VECTOR_STEPS
        values, error = noisy.values.astype(float) * step, math.sqrt(noisy.variance) * step
        mean_norm = min(clips.score, 4 * (max(values[-1], 0) + error) / self.size)
        return Noisy(values[:-1], error), mean_norm

    def _matrix(self, sums: Records[Any], which: int, clip: Any, share: Fraction) -> Noisy:
        noisy = self.meter.noise(trusted.outer_sum(sums, self.norm, which), share)
        step, (diagonal, other) = (
            (clip / trusted.FACTOR_STEPS) ** 2,
            trusted.triangle_weights(self.norm),
        )
        first, second = np.triu_indices(self.terms)
        matrix = np.zeros((self.terms, self.terms))
        values = noisy.values.astype(float) * step / np.where(first == second, diagonal, other)
        matrix[first, second] = matrix[second, first] = values
        rounding = 1e-7 * abs(np.trace(matrix)) / self.terms
        return Noisy(matrix, math.sqrt(noisy.variance) * step / other + rounding)

    def _step(self, score: Floats) -> Floats:
        basis = self.point.basis
        pull = basis @ (self.ridge * self.point.coefficients)
        return np.linalg.solve(self.curvature + (basis * self.ridge) @ basis.T, score - pull)

    def _move(self, step: Floats) -> None:
        change = self.point.basis.T @ step
        self.moved = math.sqrt(max(0, change @ self.moments @ change))
        if not self.linear:
            change = change / max(1, self.moved / 3)
        self.point = replace(self.point, coefficients=self.point.coefficients + change)

    def _whiten(self) -> None:
        old = self.point.basis
        basis = _inverse_root(self.curvature / self.size) @ old
        # Of all rotations, the symmetric one keeps dummies sparse, and so L1 norms low.
        _, values, right = np.linalg.svd(basis)
        values = values.clip(max=values[-1] * 2 ** (trusted.basis_bits(self.terms) - 4))
        basis = _rounded((right.T * values) @ right)
        change = np.linalg.solve(old.T, basis.T).T
        self.curvature = change @ self.curvature @ change.T
        self.point = replace(self.point, basis=basis)


def _start(shape: Shape, scales: Scales) -> tuple[float, float]:
    """The intercept of a model with no other term, and a row's curvature there."""
    mean, least = scales.mean[-2], (scales.error + 0.5) / scales.size
    if shape.family == "linear":
        return mean, 1
    if shape.family == "logistic":
        mean = float(np.clip(mean, min(least, 0.5), max(1 - least, 0.5)))
        return math.log(mean / (1 - mean)), mean * (1 - mean)
    mean = max(mean, min(least, 1) * scales.spread[-2], 1e-9)
    exposure = max(scales.mean[-1], least * scales.spread[-1]) if trusted.moving(shape)[-1] else 1
    return math.log(mean / exposure), mean


def _guessed_moments(kinds: NDArray[np.int64], mean: Floats, rare: float) -> Floats:
    """The mean of xxᵀ if the terms were independent, with each level given a share of `rare`."""
    mean, moments = (
        mean.copy(),
        np.diag(np.where(kinds == NUMBER, np.maximum(1 - mean**2, 1e-3), 0)),
    )
    for kind in np.unique(kinds[kinds >= 0]):
        at = np.flatnonzero(kinds == kind)
        shares = np.hypot(np.append(mean[at], max(0, 1 - mean[at].sum())), rare)
        mean[at] = shares[:-1] / shares.sum()
        moments[np.ix_(at, at)] = np.diag(mean[at]) - np.outer(mean[at], mean[at])
    return moments + np.outer(mean, mean)


def _denoised(curvature: Noisy, expected: float) -> Floats:
    """A curvature that is safe to step by: near the expected one where noise could explain the
    difference, and never so small that a step would overshoot by much.
    """
    values, vectors = np.linalg.eigh(curvature.value)
    noise = len(values) * curvature.error**2  # what it adds to an eigenvalue's mean square
    off = values - expected
    signal = max(float(np.mean(off**2)) - noise, min(noise, (0.3 * expected) ** 2))
    beyond = np.abs(off) > 2.1 * math.sqrt(noise)
    spikes = np.sign(off) * (np.abs(off) + np.sqrt(np.maximum(off**2 - 4 * noise, 0))) / 2
    values = expected + np.where(beyond, spikes, off * signal / (signal + noise))
    doubt = math.sqrt(signal * noise / (signal + noise))
    floor = max(doubt, 1e-6 * expected)
    return np.asarray((vectors * np.hypot(values.clip(0), floor)) @ vectors.T)


def _inverse_root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors / np.sqrt(values.clip(values[-1] * 1e-12))) @ vectors.T)


def _rounded(basis: Floats) -> Floats:
    """With so few bits in each line that its products with the scaled terms are exact."""
    largest = np.abs(basis).max(axis=1, keepdims=True)
    step = 2.0 ** (np.ceil(np.log2(largest)) - trusted.basis_bits(len(basis)))
    return np.asarray(np.rint(basis / step) * step)
