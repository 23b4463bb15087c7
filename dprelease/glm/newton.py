"""Noisy Newton steps on clipped scores.

1. `prune` counts the levels, and `find_scales` gives each number's centre and spread. A first
   guess at the curvature follows.
2. A few cheap steps come near the answer. Each is shortened where noise could explain it, and
   then the coordinates are whitened by the noisy curvature, so that a record's norm is spent
   evenly on all directions.
3. Clipping norms are selected that few records exceed. A record whose curvature is clipped loses
   as much of its score: a weight that rests on its terms alone, so biases no correct model.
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
from scipy.special import softmax

from dprelease.engines.scanning import Blocks
from dprelease.glm import trusted
from dprelease.glm.design import INTERCEPT, NUMBER, Design, Floats, Shape
from dprelease.glm.levels import prune
from dprelease.glm.scales import Scales, find_scales
from dprelease.glm.trusted import Clips, Point
from dprelease.glm.variance import Evidence, Noisy, covariance
from dprelease.metering import Meter, Records, Sensitivity

_GRID = 2.0 ** (np.arange(160) / 8)  # candidate norms, as multiples of the least
# By norm: the noise in the curvature, in spectral norm and over the curvature itself.
_HOPELESS = {1: 0.35, 2: 1.0}
_SLIGHT = 0.01
_PRECISE = 0.0001
_MOST_BLUR = 0.22  # that a selected norm may bring
_MOST_ROUNDS = 24
_DESCENTS = {1: 8, 2: 20}  # by norm
_MOMENTUM = 0.5
_DISTANCES = 2.0 ** np.arange(-7, 0, 0.5)  # from the answer, as shares of a very large coefficient
_RARE = 0.25  # over the number of terms: the share of records below which a level is rare


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    covariance: Floats  # of sampling, noise and clipping together
    sampling: Floats  # the part of each variance that is due to sampling
    undetermined: NDArray[np.bool_]
    records: float  # noisy


class Shares(NamedTuple):
    """Of what the levels and scales leave. The final gradients take what is left."""

    first_scores: Fraction
    first_curvatures: Fraction
    selection: Fraction  # for each of two norms
    curvature: Fraction
    spread: Fraction


_SHARES = {
    1: Shares(*(Fraction(n, 100) for n in (11, 13, 7, 23, 4))),
    2: Shares(*(Fraction(n, 200) for n in (8, 15, 4, 25, 5))),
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
    pruned, levels = prune(meter, blocks, design, shape, share)
    kept, smaller = pruned.kept, pruned.shape(shape)
    scales = find_scales(meter, blocks, pruned, smaller, levels, share)
    ridge = np.broadcast_to(ridge, len(kept))[kept]
    solver = _Solver(meter, blocks, pruned, smaller, scales, ridge, share)
    found, lost, place = solver.solve(), pruned.undetermined, np.eye(len(kept))[:, kept]
    return replace(
        found,
        coefficients=place @ found.coefficients,
        covariance=place @ found.covariance @ place.T + np.diag(lost * solver.wide**2),
        sampling=place @ found.sampling,
        undetermined=lost | (place @ found.undetermined > 0),
    )


class _Solver:
    """Curvatures and scores are in the coordinates of `point.basis`, where the curvature of all
    records is about `size` times the identity, or less in the direction of a rare level.
    """

    def __init__(
        self,
        meter: Meter,
        blocks: Records[Blocks],
        design: Design,
        shape: Shape,
        scales: Scales,
        ridge: Floats,
        share: Fraction,
    ) -> None:
        self.meter, self.blocks, self.shape, self.scales = meter, blocks, shape, scales
        self.norm = 2 if meter.allowance.gaussian else 1
        self.reserved = 1 - share
        self.share = meter.left - self.reserved
        self.shares = Shares(*(self.share * part for part in _SHARES[self.norm]))
        self.size, self.terms = scales.size, len(shape.kinds)
        self.linear = shape.family == "linear"
        mean, spread, numbers = scales.mean[:-2], scales.spread[:-2], shape.kinds == NUMBER
        centred = shape.kinds[0] == INTERCEPT
        centre = np.where(numbers & centred, mean, 0)
        scale = np.where(numbers, np.hypot(spread, mean - centre), 1)
        start, self.weight = _start(shape, scales)
        coefficients = np.where(shape.kinds == INTERCEPT, start, 0.0)
        self.ridge, self.effects = ridge / scale**2, _effects(shape.kinds)
        self.moments, levels = _guessed_moments(shape.kinds, (mean - centre) / scale, scales)
        # Fully whitened, a rare level's rows would need a clipping norm that drowns all the rest.
        rare = min(_RARE / self.terms, 100 * self._blur(self.shares.curvature) / self.size)
        row = self.weight * scales.rows_each
        self.padding = rare * row * levels
        basis = _rounded(_inverse_root(row * self.moments + self.padding))
        self.point = Point(design, shape, self.norm, centre, scale, coefficients, basis)
        self.curvature = self.size * row * basis @ self.moments @ basis.T
        self.deviation = 1.0  # of one coordinate of a record's score
        self.wide = 5.0  # a coefficient of a scaled term that would be very large
        if self.linear:
            self.deviation = math.hypot(scales.spread[-2], 0 if centred else scales.mean[-2])
            self.wide = 5 * self.deviation + 1e-9 * abs(scales.mean[-2])
        self.least_deviation = self.deviation * 1e-7
        self.moved = math.inf  # the last step's typical change in the linear predictor
        self.blur = self._blur(self.shares.curvature) * 2 * self.typical**2 / self.size

    @property
    def typical(self) -> float:
        """The norm of a record's terms."""
        squares = np.diag(self.curvature).clip(self.size / 100, 2 * self.size) / self.size
        return float(math.sqrt(squares.sum()) if self.norm == 2 else 0.7 * np.sqrt(squares).sum())

    def _error(self, share: Fraction) -> float:
        """The noise in a sum of vectors of norm 1."""
        bound = Sensitivity(l1=2**20).times(self.blocks.max_contribution)
        return math.sqrt(self.meter.allowance.noise(bound, share).variance + 1e-12) / 2**20

    def _blur(self, share: Fraction) -> float:
        """The spectral norm of the noise in a sum of outer products of vectors of norm 1."""
        diagonal, other = trusted.triangle_weights(self.norm)
        return 2 * math.sqrt(self.terms) * self._error(share) * diagonal / other

    def solve(self) -> Fit:
        if self.blur > _HOPELESS[self.norm]:
            return self._descend()
        # An interval needs a curvature that stands clear of its noise.
        more = Fraction(round(100 * np.clip(self.blur - 0.12, 0, 0.1 * self.norm)), 100)
        self.shares = self.shares._replace(curvature=self.shares.curvature + self.share * more)
        return self._finish(self._approach())

    def _descend(self) -> Fit:
        """Where noise would drown the curvature, no interval can be had. The whole budget then
        goes on a few tightly clipped gradients, with momentum, for the best predictions.
        """
        steps = _DESCENTS[self.norm]
        step = np.zeros(self.terms)
        for done in range(steps):
            share = self.share * Fraction(steps + 2 * done, steps * (2 * steps - 1))
            clips = Clips(0.6 * self._least_clip(1))
            sums = trusted.derivatives(self.blocks, self.point, clips)
            score = self._score(sums, clips, share)[0]
            step = _MOMENTUM * step + self._step(score)
            self._move(step)
        return self._result(
            np.eye(self.terms) * self.wide**2,
            np.zeros((self.terms,) * 2),
            np.ones(self.terms, bool),
        )

    def _approach(self) -> Clips:
        precise = self.blur < _PRECISE
        room = self._steady_clip(self.shares.first_scores) / (3 * self._least_clip(1))
        room = min(room, 0.04 / self.blur)
        affordable = int(min(room**self.norm, _MOST_ROUNDS if precise else 7))
        if hurried := affordable <= 2 + self.norm:  # later rounds correct the earlier ones' noise
            weights = [1, 2] if self.linear else [1, 2, 3, 4][: 2 + self.norm]
        else:  # and where noise is slight, they may not be needed
            weights = [1] * 3 if self.linear else ([3] * 6 + [1] * _MOST_ROUNDS)[:affordable]
        for weight in weights:
            score_share = self.shares.first_scores * weight / sum(weights)
            curvature_share = self.shares.first_curvatures * weight / sum(weights)
            clips = self._first_clips(score_share, curvature_share)
            self.point = replace(self.point, damped=precise and self.moved > 0.1)
            sums = trusted.derivatives(self.blocks, self.point, clips)
            score, mean_norm = self._score(sums, clips, score_share)
            curvature = self._matrix(sums, 0, clips.curvature, curvature_share)
            self.curvature = _updated(self.curvature, curvature)
            self._move(self._step(score))
            values = np.linalg.eigvalsh(self.curvature) / self.size
            if self.linear or self.shape.family == "poisson" or self.shape.unit_rows:
                self.deviation = max(1.25 * mean_norm / self.typical, self.least_deviation)
            self._whiten()
            near = values[0] > 0.05 if self.linear else self.moved < (0.01 if precise else 0.1)
            if near and not hurried:
                break
        return clips

    def _first_clips(self, score_share: Fraction, curvature_share: Fraction) -> Clips:
        """Tight norms lead to a robust fit, which may be far from the answer. So these are as loose
        as their noise allows, up to a size that few records of any data would pass.
        """
        score = self._steady_clip(score_share)
        curvature = math.sqrt(0.1 * self.size / self._blur(curvature_share))
        return Clips(
            max(
                float(np.clip(score, self._least_clip(1.5), 12 * self._least_clip(1))),
                self._free_clip(score_share),
            ),
            max(
                float(np.clip(curvature, 1.5 * self.typical, 8 * self.typical)),
                self._free_curvature_clip(curvature_share),
            ),
        )

    def _finish(self, first: Clips) -> Fit:
        self.point = replace(self.point, damped=False)
        shares = self.shares
        clips, clipped = self._select_clips()
        # Under Gaussian noise, many small steps pool to the precision of one large one.
        many = 4 if self.blur < 0.1 else 8
        steps = 2 if self.norm == 1 or self.blur < _SLIGHT else many
        if self.blur < (_SLIGHT if self.linear else _PRECISE):
            steps = 1
        whole = self.meter.left - self.reserved - shares.curvature - shares.spread
        points, scores = [], []
        curved = 0 if self.linear else steps // 2 - (steps > 2)
        # The curvature so far was clipped harder, so a full step by it would overshoot.
        caution = float(np.clip(first.curvature / clips.curvature, 0.4, 1))
        for done in range(steps):
            last = done == steps - 1
            wanted = replace(clips, spread=last)
            sums = trusted.derivatives(self.blocks, self.point, wanted)
            # Later points are nearer the answer, so count for more.
            part = Fraction(
                (done + 1) ** (3 - self.norm), sum(k ** (3 - self.norm) for k in range(steps + 1))
            )
            scores.append(self._score(sums, wanted, whole * part)[0])
            points.append(self.point.coefficients)
            if done == curved:
                curvature = self._matrix(sums, 0, clips.curvature, shares.curvature)
                self.curvature = _updated(self.curvature, curvature)
            if not last:
                self._move(self._step(scores[-1]) * (caution if done < curved else 1))
        spread = self._matrix(sums, 1, clips.score, shares.spread)
        values, errors = map(np.array, zip(*scores, strict=True))
        weights = (errors[-1] / errors) ** 2
        score = Noisy(weights @ values / weights.sum(), errors[-1] / math.sqrt(weights.sum()))
        self.point = replace(self.point, coefficients=weights @ points / weights.sum())
        step = self._step(score, 0.4 * self.wide)
        self._move(step)
        # Clipping makes scores change more slowly than the curvature says, and curvature changes.
        shortfall = min(0.4, 10 * self.blur + (0 if self.linear else 2 * self.moved))
        evidence = Evidence(score, curvature, spread, step, shortfall, clipped * clips.score)
        return self._result(
            *covariance(evidence, self.point.basis, self.wide, self.linear, self.norm)
        )

    def _result(self, total: Floats, sampling: Floats, undetermined: NDArray[np.bool_]) -> Fit:
        """From the centred and scaled terms back to the model's own."""
        point = self.point
        # A term that may vary far less than was thought may have a far larger coefficient.
        total = total + np.diag(undetermined * self.scales.hidden[:-2] * (100 * self.wide) ** 2)
        back = np.diag(1 / point.scale)
        back[0] -= point.centre / point.scale
        return Fit(
            back @ point.coefficients,
            back @ total @ back.T,
            np.diag(back @ sampling @ back.T),
            undetermined,
            self.scales.records,
        )

    def _least_clip(self, multiple: float) -> float:
        """With a rare outcome, the few records that have it must not all be clipped."""
        one_event = 0 if self.linear else 1 / math.sqrt(self.weight * self.scales.rows_each)
        return self.typical * max(multiple * self.deviation, 0.7 * one_event)

    def _steady_clip(self, share: Fraction) -> float:
        """A norm at which a step's noise barely moves the linear predictor."""
        unit = self.deviation if self.linear else math.sqrt(self.weight * self.scales.rows_each)
        return 0.07 * self.size * unit / math.sqrt(self.terms) / self._error(share)

    def _free_clip(self, share: Fraction) -> float:
        """A norm whose noise is a small part of the sampling error, and of its estimate."""
        free = min(0.1 / self._error(share), math.sqrt(0.04 / self._blur(self.shares.spread)), 30)
        return free * self.deviation * math.sqrt(self.size)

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
        most = math.sqrt(_MOST_BLUR * self.size / self._blur(self.shares.curvature))
        most = max(most, 1.3 * self.typical)
        counts = trusted.norm_counts(self.blocks, self.point, grids, most)
        rate = float(self.meter.allowance.selector(Fraction(1), True, share).epsilon)
        # How many clipped records are worth a norm that is smaller by a factor of e.
        # Linear residuals are clipped on both sides, so much of what they lose cancels, and the
        # more so the more terms there are.
        power = max(12, 8 * math.sqrt(self.terms)) if self.linear else 12
        uncancelled = 0.6 if self.linear else 1
        records = np.array([power, 6]) * self.blocks.max_contribution / rate
        chosen = []
        for which, grid in enumerate(grids):
            scores = trusted.few_clipped(
                counts, which, trusted.penalties(np.log(_GRID) * records[which])
            )
            chosen.append(grid[self.meter.select(scores, share)])
        return Clips(chosen[0], min(chosen[1], most)), uncancelled * records[0] / 4

    def _score(self, sums: Records[Any], clips: Clips, share: Fraction) -> tuple[Noisy, float]:
        """The gradient, and an upper estimate of the mean norm of a clipped score."""
        noisy = self.meter.noise(trusted.score_sum(sums, self.norm), share)
        step = clips.score * trusted.with_size(self.norm) / trusted.VECTOR_STEPS
        values, error = noisy.values.astype(float) * step, math.sqrt(noisy.variance) * step
        mean_norm = min(clips.score, 4 * (max(values[-1], 0) + error) / self.size)
        return Noisy(values[:-1], error), mean_norm

    def _matrix(self, sums: Records[Any], which: int, clip: float, share: Fraction) -> Noisy:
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

    def _step(self, score: Noisy, prior: float | None = None) -> Floats:
        """A Newton step, shortened in the directions where noise could explain the score.

        It is the posterior mean, if each scaled coefficient is about `prior` from its answer. By
        default that distance is averaged over all sizes, by how well each explains the score,
        and then doubled, since a few coefficients may be much further off than the rest.
        """
        basis = self.point.basis
        pulled = score.value - basis @ (self.ridge * self.point.coefficients)
        curvature = self.curvature + (basis * self.ridge) @ basis.T
        moves = curvature @ np.linalg.solve(basis.T, self.effects)
        axes, sizes, _ = np.linalg.svd(moves, full_matrices=False)
        parts = axes.T @ pulled
        signal = np.outer(self.wide * _DISTANCES if prior is None else [prior], sizes) ** 2
        total = signal + score.error**2
        odds = softmax(-(parts**2 / total + np.log(total)).sum(axis=1) / 2)
        taken = odds @ (signal / (signal + score.error**2 / (1 if prior else 4)))
        root = _inverse_root(curvature)
        return np.asarray(root @ root @ axes @ (taken * parts))

    def _move(self, step: Floats) -> None:
        change = self.point.basis.T @ step
        self.moved = math.sqrt(max(0, float(change @ self.moments @ change)))
        if not self.linear:
            change = change / max(1, self.moved / 3)
        self.point = replace(self.point, coefficients=self.point.coefficients + change)

    def _whiten(self) -> None:
        old = self.point.basis
        basis = _inverse_root(self.curvature / self.size + old @ self.padding @ old.T) @ old
        # Of all rotations, the symmetric one keeps dummies sparse, and so L1 norms low.
        _, values, right = np.linalg.svd(basis)
        values = values.clip(max=values[-1] * 2 ** (trusted.basis_bits(self.terms) - 4))
        basis = _rounded((right.T * values) @ right)
        change = np.linalg.solve(old.T, basis.T).T
        self.curvature = change @ self.curvature @ change.T
        self.point = replace(self.point, basis=basis)


def _start(shape: Shape, scales: Scales) -> tuple[float, float]:
    """The intercept of a model with no other term, and a row's curvature there.

    Where noise hides a rare outcome, its rate is overstated: steps from above do not overshoot.
    """
    mean, least = scales.mean[-2], (scales.error + 0.5) / scales.size
    if shape.family == "linear":
        return mean, 1
    if shape.family == "logistic":
        rarer = min(math.hypot(min(mean, 1 - mean), 1.5 * least), 0.5)
        mean = rarer if mean < 0.5 else 1 - rarer
        return math.log(mean / (1 - mean)), mean * (1 - mean)
    mean = max(math.hypot(mean, min(1.5 * least, 1) * scales.radius), 1e-9)
    exposure = max(scales.mean[-1], least * scales.spread[-1]) if trusted.moving(shape)[-1] else 1
    return math.log(mean / exposure), mean


def _effects(kinds: NDArray[np.int64]) -> Floats:
    """What each term, and then each reference level, does to the coefficients by changing alone."""
    sets = np.unique(kinds[kinds >= 0])
    references = [(kinds == INTERCEPT) * 1.0 - (kinds == kind) for kind in sets]
    return np.column_stack([np.eye(len(kinds)), *references])


def _guessed_moments(
    kinds: NDArray[np.int64], mean: Floats, scales: Scales
) -> tuple[Floats, Floats]:
    """The mean of xxᵀ if the terms were independent, and its sum over one typical row per level."""
    mean, levels = mean.copy(), np.zeros((len(kinds), len(kinds)))
    moments = np.diag(np.where(kinds == NUMBER, np.maximum(1 - mean**2, 1e-3), 0))
    for kind in np.unique(kinds[kinds >= 0]):
        at = np.flatnonzero(kinds == kind)
        shares = np.append(mean[at], max(0, 1 - mean[at].sum()))
        shares = np.maximum(shares, (scales.error / 2 + 0.5) / scales.size)
        mean[at] = shares[:-1] / shares.sum()
        moments[np.ix_(at, at)] = np.diag(mean[at]) - np.outer(mean[at], mean[at])
        offsets = np.eye(len(at) + 1, len(at)) - mean[at]
        levels[np.ix_(at, at)] = offsets.T @ offsets
    return moments + np.outer(mean, mean), levels


def _updated(expected: Floats, measured: Noisy) -> Floats:
    """A curvature that is safe to step by: near the expected one where noise could explain the
    difference, and never so small that a step would overshoot by much.
    """
    sizes, axes = np.linalg.eigh(expected)
    terms, noise = len(sizes), measured.error**2
    off, scale = axes.T @ (measured.value - expected) @ axes, np.abs(np.outer(sizes, sizes))
    doubt = max(float(np.sum(off**2 - noise) / scale.sum()), 0.1 / terms) * scale
    trust = doubt / (doubt + noise)
    # A few large errors in the guess stand out of the noise's semicircle.
    values, vectors = np.linalg.eigh(off)
    clear = np.sign(values) * np.sqrt(np.maximum(values**2 - 4.4 * terms * noise, 0))
    spikes = (vectors * clear) @ vectors.T
    values, vectors = np.linalg.eigh(np.diag(sizes) + spikes + trust * (off - spikes))
    floor = np.minimum(1.5 * measured.error, 0.5 * np.abs(sizes) @ vectors**2)
    vectors = axes @ vectors
    return np.asarray((vectors * np.hypot(values.clip(0), floor + 1e-6 * sizes[-1])) @ vectors.T)


def _inverse_root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors / np.sqrt(values.clip(values[-1] * 1e-12))) @ vectors.T)


def _rounded(basis: Floats) -> Floats:
    """With so few bits in each line that its products with the scaled terms are exact."""
    largest = np.abs(basis).max(axis=1, keepdims=True)
    step = 2.0 ** (np.ceil(np.log2(largest)) - trusted.basis_bits(len(basis)))
    return np.asarray(np.rint(basis / step) * step)
