"""All that sees a histogram's exact counts. Each docstring proves the bound that it declares."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from dprelease.mechanisms.base import Mechanism
from dprelease.mechanisms.partitioning import Boundaries, NoisyPartition, unevenness
from dprelease.metering import (
    Keyed,
    Sensitivity,
    calibration,
    statistic,
    transform,
)
from dprelease.metering.meter import Integers
from dprelease.releases.common.trusted import Array, exact_product


@statistic(Sensitivity(l1=1, monotone=True))
def grand_total(counts: Array) -> Array:
    """A record counts once."""
    return np.array([counts.sum()])


def line_order(shape: Sequence[int], ordered: Sequence[bool]) -> Array:
    """Every flat position once, with neighbours kept close.

    The two longest ordered axes follow a Hilbert curve, within each cell of the other axes.
    """
    axes = sorted(range(len(shape)), key=lambda axis: (ordered[axis], shape[axis]))
    places = np.arange(math.prod(shape)).reshape(shape).transpose(axes)
    if len(axes) < 2 or not ordered[axes[-2]]:
        return places.ravel()
    plane = places.shape[-2:]
    return places.reshape(-1, math.prod(plane))[:, np.argsort(_hilbert(*plane))].ravel()


def _hilbert(height: int, width: int) -> Array:
    """How far along the curve each cell of a grid lies."""
    x, y = np.divmod(np.arange(height * width), width)
    distance = np.zeros_like(x)
    for bit in reversed(range((max(height, width) - 1).bit_length())):
        right, upper = (x >> bit) & 1, (y >> bit) & 1
        distance = 4 * distance + ((3 * right) ^ upper)
        x, y = np.where(upper, x, y ^ -right), np.where(upper, y, x ^ -right)
    return distance


@transform()
def lined_up(counts: Array, ordered: Sequence[bool]) -> Array:
    """The same records, with their cells renumbered."""
    return np.asarray(counts.ravel()[line_order(counts.shape, ordered)])


@transform()
def bucketed(counts: Array, edges: Array) -> Array:
    """The same records by bucket. `edges` rise strictly, so each is in at most one."""
    return np.add.reduceat(counts[: edges[-1]], np.unique(edges)[:-1])


@statistic(Sensitivity(spread=1))
def balance_scores(counts: Array, edges: Array, bins: Sequence[int]) -> list[Array]:
    """For each cut inside each stretch with several `bins`: minus its distance from the right rank.

    A record is in one stretch. It raises the rank sought, and the count before a cut, by 0 or 1.
    """
    scores = []
    for (start, stop), parts in zip(itertools.pairwise(np.unique(edges)), bins, strict=True):
        if parts > 1:
            before = np.cumsum(counts[start:stop])
            scores.append(-np.abs(before[:-1] - int(before[-1]) * (parts // 2) // parts))
    return scores


@statistic(Sensitivity(spread=1))
def cut_scores(counts: Array, edges: Array, chosen: Array, penalty: int) -> list[Array]:
    """For each `chosen` bucket, the score of no cut and then of each cut inside it.

    A record is in one bucket and on one side of each cut, whose unevenness moves by at most 1.
    """
    lengths = np.diff(edges)[chosen]
    cuts = np.flatnonzero(np.repeat(chosen, np.diff(edges)))
    starts, stops = (np.repeat(ends[chosen], lengths) for ends in (edges[:-1], edges[1:]))
    costs, inside = unevenness(counts, cuts, stops), cuts > starts
    costs[inside] += unevenness(counts, starts[inside], cuts[inside]) + penalty
    return np.split(-costs, np.cumsum(lengths)[:-1])


@statistic(Sensitivity(linf=1))
def partition_scores(counts: Array, partitions: Sequence[Array], penalty: int) -> Array:
    """Minus the cost of each partition. A record is in one bucket of each."""
    costs = [
        int(unevenness(counts, edges[:-1], edges[1:]).sum()) + penalty * len(edges)
        for edges in partitions
    ]
    return -np.array(costs, dtype=object)


_WAVE_SCALE = 2**16


def cosines(size: int, kept: int) -> Array:
    """The first orthonormal cosine waves, times `_WAVE_SCALE`, rounded."""
    waves = np.cos(np.outer(np.arange(kept), (np.arange(size) + 0.5) * (np.pi / size)))
    waves[0] /= math.sqrt(2)
    return np.asarray(np.rint(waves * (_WAVE_SCALE * math.sqrt(2 / size))), dtype=np.int64)


@statistic(Sensitivity(linf=1))
def truncation_scores(counts: Array, options: Sequence[int], noise: Sequence[int]) -> Array:
    """Minus the L2 norm of what each number of waves drops, and `noise`; last, that of no cut.

    With B the rounded waves and S their scale, the dropped part is (I − BᵀB/S²) × counts, exactly.
    Rounding moves B by at most √(128 × 2^16) < 0.4 S in norm, so the eigenvalues of BᵀB/S² lie in
    [0, 2]. A record therefore moves the norm, and its whole part, by at most 1.
    """
    waves = cosines(len(counts), max(options))
    coefficients, dropped = exact_product(waves, counts), counts.astype(object) * _WAVE_SCALE**2
    norms = []
    for first, last in zip([0, *options], options, strict=False):
        dropped = dropped - exact_product(waves[first:last].T, coefficients[first:last])
        norms.append(math.isqrt(dropped @ dropped) // _WAVE_SCALE**2)
    return np.asarray(-np.array([*norms, 0], dtype=object) - np.array(noise, dtype=object))


@statistic(Sensitivity(l1=1, monotone=True))
def occupied(counts: Keyed, shape: tuple[int, ...]) -> Keyed:
    """The same counts, by flat position in rising order. A record is in one cell."""
    places = np.ravel_multi_index([part.astype(np.int64) for part in counts.keys], shape)
    order = np.argsort(places)
    return Keyed([np.asarray(places)[order]], counts.counts[order])


# A bucket's price, in noise scales. Much below this, lucky draws alone would shatter empty runs.
_BUCKET_PENALTY = Fraction(21, 10)


@calibration
def noisy_partition(epsilon: Fraction, sensitivity: Sensitivity) -> Mechanism[Integers, Integers]:
    """The mechanism is private for counts that a unit moves by this much in L1 norm."""
    records = math.ceil(sensitivity.bound("l1"))
    penalty = round(_BUCKET_PENALTY * 2 * records / epsilon)
    return NoisyPartition(epsilon=epsilon, sensitivity=records, penalty=penalty)


_MOST_CORNER_AXES = 6


def box_sums(cells: Array, boxes: Array) -> Array:
    """The total of each box. Sums of counts stay exact, even if a step on the way wraps round."""
    if cells.ndim > _MOST_CORNER_AXES or len(boxes) == 1:
        return np.array([cells[box_slices(box)].sum() for box in boxes])
    running = np.pad(cells, [(1, 0)] * cells.ndim)
    for axis in range(cells.ndim):
        running = running.cumsum(axis)
    sums = np.zeros(len(boxes), dtype=cells.dtype)
    for corner in itertools.product((0, 1), repeat=cells.ndim):
        at = tuple(boxes[:, axis, end] for axis, end in enumerate(corner))
        sums += (-1) ** corner.count(0) * running[at]
    return sums


def box_slices(box: Array) -> tuple[slice, ...]:
    return tuple(itertools.starmap(slice, box.tolist()))


@statistic(Sensitivity(linf=1))
def misses(counts: Array, boxes: Array, guesses: Array) -> Array:
    """How far each box's total is from a public guess. A record moves each total by at most 1."""
    return np.asarray(np.abs(box_sums(counts, boxes) - guesses))


@statistic(Sensitivity(l1=1))
def box_total(counts: Array, box: Array) -> Array:
    """A record is in the box or not."""
    return box_sums(counts, box[None])


@calibration
def boundaries(
    epsilon: Fraction, sensitivity: Sensitivity, buckets: int, longest: int, step: int
) -> Mechanism[Integers, Integers]:
    """The mechanism is private for counts that a unit moves by this much in L1 norm."""
    records = math.ceil(sensitivity.bound("l1"))
    return Boundaries(
        epsilon=epsilon, sensitivity=records, buckets=buckets, longest=longest, step=step
    )
