"""All the code of a fit that sees private values.

Each statistic is a sum over records of integers, which are clipped to a public norm and then
rounded towards zero. The norm is L2 under Gaussian noise and L1 under Laplace noise. A record's
integers depend on no other record, not even in the last bit: sums along a row are taken in a fixed
order, and every matrix product is of whole numbers that stay below 2^53, so is exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Table
from dprelease.engines.scanning import Blocks
from dprelease.glm.design import NUMBER, Design, Floats, Matrix, Shape, mean_response
from dprelease.metering import Sensitivity, statistic, transform

Integers = NDArray[Any]

VECTOR_STEPS = 2**30  # integer steps in the clipping norm of a vector
FACTOR_STEPS = 2**19  # and of each factor of an outer product
TERM_STEPS, LARGEST_TERM = 2**18, 2**11  # a scaled term's grid, and its limit
SCORE_UNIT = 2**30  # a selection's prior needs fractions of a record
_MARGIN = 1 - 2**-20  # far more than rounding can add to a norm
_LEAST_CLIP = 1e-100  # far below it, the squares in a norm would round to 0


@dataclass(frozen=True)
class Point:
    """A model at some coefficients, and the coordinates in which it is measured."""

    design: Design
    shape: Shape
    norm: int  # 1 or 2
    centre: Floats
    scale: Floats
    coefficients: Floats  # of the centred and scaled terms
    basis: Floats  # each line is a power of two times whole numbers of `basis_bits` bits
    damped: bool = False  # overstate the curvature of rows that are far from their fit


@dataclass(frozen=True)
class Clips:
    """The norms to which a record is clipped. A curvature of 0 is not measured.

    A score is first scaled down as much as its record's curvature was.
    """

    score: float
    curvature: float = 0
    spread: bool = False  # also sum the outer products of the scores


def basis_bits(terms: int) -> int:
    return 53 - (TERM_STEPS * LARGEST_TERM * terms).bit_length()


def triangle_weights(norm: int) -> tuple[int, int]:
    """For the diagonal and for the entries above it, which stand for two."""
    return (1, 2) if norm == 1 else (5, 7)


def _bound(norm: int, size: int) -> Sensitivity:
    return Sensitivity(l1=size) if norm == 1 else Sensitivity(l2_squared=size**2)


def vector_sensitivity(norm: int, *_: Any) -> Sensitivity:
    return _bound(norm, VECTOR_STEPS)


def matrix_sensitivity(norm: int, *_: Any) -> Sensitivity:
    return _bound(norm, triangle_weights(norm)[0] * FACTOR_STEPS**2)


@statistic(vector_sensitivity)
def level_counts(blocks: Blocks, norm: int, design: Design, shape: Shape) -> Integers:
    """Sums of a record's share of rows at each set's reference, then at each dummy.

    The whole vector is clipped to `levels_clip`.
    """
    return blocks.total(partial(_level_counts, norm, design, shape))


def levels_clip(norm: int, shape: Shape) -> float:
    return float(len(np.unique(shape.kinds[shape.kinds >= 0])) ** (1 / norm))


def _level_counts(norm: int, design: Design, shape: Shape, rows: Table) -> Integers:
    matrix, units = _usable(design, shape, rows)
    dummies, kinds = matrix.terms[shape.kinds >= 0], shape.kinds[shape.kinds >= 0]
    references = [1 - dummies[kinds == kind].sum(axis=0) for kind in np.unique(kinds)]
    parts = units.means(np.vstack([*references, dummies]))
    return units.vector_total(parts, _norms(parts, norm), levels_clip(norm, shape))


@statistic(vector_sensitivity)
def term_moments(
    blocks: Blocks, norm: int, design: Design, shape: Shape, centre: Floats, radius: Floats
) -> Integers:
    """Sums of 1, of the share of `unit_rows` used, and of a record's mean of each number's
    distance from `centre`, in radii and at most 1, and of that distance's absolute value.

    The whole vector is clipped to `moments_clip`.
    """
    return blocks.total(partial(_moments, norm, design, shape, centre, radius))


def moments_clip(norm: int, shape: Shape) -> float:
    return float((1 + bool(shape.unit_rows) + 2 * moving(shape).sum()) ** (1 / norm))


def moving(shape: Shape) -> NDArray[np.bool_]:
    """Which of the terms, the response and exp(offset) are numbers that vary."""
    return np.append(shape.kinds == NUMBER, [True, shape.low[-1] < shape.high[-1]])


def _distances(
    design: Design, shape: Shape, centre: Floats, radius: Floats, rows: Table
) -> tuple[Floats, "_Units"]:
    (terms, response, offset, _), units = _usable(design, shape, rows)
    numbers = moving(shape)
    values = np.vstack([terms[numbers[:-2]], np.array([response, np.exp(offset)])[numbers[-2:]]])
    return ((values - centre[numbers, None]) / radius[numbers, None]).clip(-1, 1), units


@transform()
def distance_counts(
    blocks: Blocks, design: Design, shape: Shape, centre: Floats, radius: Floats, grid: Floats
) -> Integers:
    """For each number, how many records lie further from `centre` than each share of `radius`."""
    return blocks.total(partial(_distance_counts, design, shape, centre, radius, grid))


def _distance_counts(
    design: Design, shape: Shape, centre: Floats, radius: Floats, grid: Floats, rows: Table
) -> Integers:
    values, units = _distances(design, shape, centre, radius, rows)
    return np.array([units.counts_over(grid, line) for line in units.means(np.abs(values))])


def _moments(
    norm: int, design: Design, shape: Shape, centre: Floats, radius: Floats, rows: Table
) -> Integers:
    values, units = _distances(design, shape, centre, radius, rows)
    ones = np.ones((2, values.shape[1]))
    parts = units.means(np.vstack([ones, values, np.abs(values)]))
    parts[1] = units.sums(ones)[0] / shape.unit_rows if shape.unit_rows else 0
    return units.vector_total(parts, _norms(parts, norm), moments_clip(norm, shape))


@transform()
def derivatives(blocks: Blocks, point: Point, clips: Clips) -> Integers:
    """One pass for three sums. The first line is for `score_sum`, and two matrices follow it.

    Each record adds its own clipped part to each, which is all that the statistics below rely on.
    """
    return blocks.total(partial(_derivatives, point, clips))


@statistic(vector_sensitivity)
def score_sum(sums: Integers, norm: int) -> Integers:
    """The gradient, then a quarter of each score's norm. A record's part of both together is
    clipped to `VECTOR_STEPS`. `norm` must be that of the `Point`.
    """
    return np.asarray(sums[0][_checked(sums, norm)])


@statistic(matrix_sensitivity)
def outer_sum(sums: Integers, norm: int, which: int) -> Integers:
    """The upper triangle of the curvature (0) or of the scores' outer products (1).

    A record adds Σ qqᵀ, where Σ |q|² ≤ F² for F = `FACTOR_STEPS`. In L1, the entries of that whole
    matrix sum to at most F² in size. In L2 its Frobenius norm is at most F², and 7² ≤ 2 × 5².
    """
    terms = len(sums) // 2
    matrix = sums[1 + which * terms :, _checked(sums, norm)][:terms]
    first, second = np.triu_indices(terms)
    return np.asarray(matrix[first, second] * np.where(first == second, *triangle_weights(norm)))


def _checked(sums: Integers, norm: int) -> slice:
    """The last `norm` columns are padding, so that sums clipped in one norm fit no other."""
    columns = len(sums) // 2 + 1
    if sums.shape[1] != columns + norm:
        raise ValueError
    return slice(columns)


def _derivatives(point: Point, clips: Clips, rows: Table) -> Integers:
    size, norm = len(point.centre), point.norm
    scores, factors, sizes, units = _at(point, rows, bool(clips.curvature))
    sums = np.zeros((1 + 2 * size, size + 1 + norm), dtype=object)
    if clips.curvature:
        steps = _clipped(factors, units.each_row(sizes), clips.curvature, FACTOR_STEPS)
        sums[1 : 1 + size, :size] = units.outer_total(steps)
        scores *= (clips.curvature / np.maximum(sizes, clips.curvature)) ** 2
    sizes = _norms(scores, norm)
    both = np.vstack([scores, sizes / 4])
    sums[0, : size + 1] = units.vector_total(
        both, sizes * with_size(norm), clips.score * with_size(norm)
    )
    if clips.spread:
        steps = _clipped(scores, sizes, clips.score, FACTOR_STEPS)
        sums[1 + size :, :size] = units.outer_total(steps)
    return sums


def with_size(norm: int) -> float:
    """How much longer a vector is with a quarter of its norm appended."""
    return float((1 + 4.0**-norm) ** (1 / norm))


@transform()
def norm_counts(blocks: Blocks, point: Point, grids: Floats, most: float) -> Integers:
    """How many records pass each norm of a grid: one line for scores, one for curvatures.

    A score is first scaled down as its record's curvature would be at the norm `most`.
    """
    return blocks.total(partial(_norm_counts, point, grids, most))


@statistic(Sensitivity(linf=SCORE_UNIT, monotone=True))
def few_clipped(counts: Integers, which: int, penalties: Integers) -> Integers:
    """Less the records over each norm, and a public penalty. A record adds 0 or 1 to a count."""
    return np.asarray(-counts[which] * SCORE_UNIT - penalties)


def penalties(records: Floats) -> Integers:
    return np.array([int(each * SCORE_UNIT) for each in records], dtype=object)


def _norm_counts(point: Point, grids: Floats, most: float, rows: Table) -> Integers:
    scores, _, sizes, units = _at(point, rows, True)
    scores *= (most / np.maximum(sizes, most)) ** 2
    return np.array(list(map(units.counts_over, grids, (_norms(scores, point.norm), sizes))))


def _at(point: Point, rows: Table, curved: bool) -> tuple[Floats, Floats, Floats, "_Units"]:
    """Each record's score; each row's factor of the curvature; and each record's norm of those."""
    family = point.shape.family
    (terms, response, predictor, _), units = _usable(point.design, point.shape, rows)
    terms -= point.centre[:, None]
    terms *= (TERM_STEPS / point.scale)[:, None]
    limit = TERM_STEPS * LARGEST_TERM
    np.rint(terms.clip(-limit, limit, out=terms), out=terms)
    for line, coefficient in zip(terms, point.coefficients / TERM_STEPS, strict=True):
        predictor += line * coefficient
    mean = mean_response(family, predictor)
    residual = np.nan_to_num(response - mean).clip(-1e60, 1e60)
    factors = (point.basis / TERM_STEPS) @ terms
    scores = units.sums(factors * residual)
    if not curved:
        return scores, factors, residual[:0], units
    if family != "linear":
        weight = mean * (1 - mean) if family == "logistic" else mean
        factors *= np.sqrt(np.maximum(weight, np.abs(residual) / 3) if point.damped else weight)
    if units.starts is None:
        return scores, factors, _norms(factors, point.norm), units
    sizes = np.sqrt(units.sums(_norms(factors, point.norm)[None] ** 2)[0])
    return scores, factors * np.sqrt(units.weight), sizes, units


def _usable(design: Design, shape: Shape, rows: Table) -> tuple[Matrix, "_Units"]:
    matrix, unit, weight = design.matrix(rows), rows.unit, rows.weight
    if not (keep := matrix.usable).all():
        matrix = Matrix(*(part.compress(keep, axis=-1) for part in matrix))
        unit, weight = unit[keep], weight[keep]
    starts = np.flatnonzero(np.diff(unit, prepend=-1)) if shape.unit_rows else None
    return matrix, _Units(weight, starts)


def _norms(vectors: Floats, norm: int) -> Floats:
    total = np.zeros(vectors.shape[1])
    for line in vectors:
        total += np.abs(line) if norm == 1 else line * line
    return total if norm == 1 else np.sqrt(total)


def _clipped(vectors: Floats, norms: Floats, clip: float, steps: int) -> Floats:
    """Each column as whole numbers, in which `clip` is `steps`. It is 0 if its norm overflowed."""
    factors = steps * _MARGIN / np.maximum(norms, max(clip, _LEAST_CLIP))
    whole = vectors * factors
    whole[:, ~np.isfinite(norms * factors)] = 0
    return np.trunc(whole, out=whole)


@dataclass(frozen=True)
class _Units:
    """The records of a block. With `starts`, a row's weight counts within its unit's record.
    Without, a row is as many records as its weight.
    """

    weight: NDArray[np.int64]
    starts: NDArray[np.intp] | None

    def sums(self, by_row: Floats) -> Floats:
        if self.starts is None:
            return by_row
        return np.add.reduceat(by_row * self.weight, self.starts, axis=1)

    def means(self, by_row: Floats) -> Floats:
        if self.starts is None:
            return by_row
        return self.sums(by_row) / self.sums(np.ones((1, len(self.weight))))

    def each_row(self, by_record: Floats) -> Floats:
        if self.starts is None:
            return by_record
        return by_record.repeat(np.diff(self.starts, append=len(self.weight)))

    def counts_over(self, grid: Floats, sizes: Floats) -> Integers:
        places = np.searchsorted(grid, sizes)
        counts = self.total(partial(np.bincount, minlength=len(grid) + 1), places)
        return np.asarray(counts[::-1].cumsum()[::-1][1:])

    def vector_total(self, vectors: Floats, norms: Floats, clip: float) -> Integers:
        return self.total(partial(np.sum, axis=1), _clipped(vectors, norms, clip, VECTOR_STEPS))

    def outer_total(self, steps: Floats) -> Integers:
        return self.total(lambda part: part @ part.T, steps)

    def total(self, add: Callable[[Any], Any], values: NDArray[Any]) -> Integers:
        if self.starts is not None:
            return np.asarray(add(values).astype(np.int64))
        return weighted_total(add, values, self.weight)


def weighted_total(
    add: Callable[[Any], Any], values: NDArray[Any], weight: NDArray[np.int64]
) -> Integers:
    """`add` over the last axis with whole weights, taken bit by bit so that it stays exact."""
    bits = int(weight.max(initial=1)).bit_length()
    if bits == 1:
        return np.asarray(add(values).astype(np.int64))
    parts = (add(values[..., weight >> bit & 1 == 1]).astype(np.int64) for bit in range(bits))
    return np.asarray(sum(part.astype(object) << bit for bit, part in enumerate(parts)))
