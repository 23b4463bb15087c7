from fractions import Fraction

import numpy as np
import pytest

from dprelease.mechanisms import Laplace, Randomness
from dprelease.metering import Allowance, Meter, Noisy, Records
from dprelease.releases.inference.adaptive import survey
from dprelease.releases.spatial import Grid
from dprelease.releases.spatial.boxes import bisect, owners, subdivide, whole
from dprelease.releases.spatial.methods import auto
from dprelease.releases.spatial.tree import reconcile


def test_least_squares_and_its_variances_agree_with_the_dense_solution():
    shape, random = (7, 5), np.random.default_rng(0)
    top = subdivide(whole(shape).boxes, 2)
    middle = bisect(top.boxes, 0, np.array([0, 9, 2, 1]))
    bottom = subdivide(middle.boxes, random.integers(1, 4, len(middle.boxes)))
    levels = [
        (level, Noisy(random.integers(-9, 50, len(level.boxes)), Laplace(epsilon=e, sensitivity=1)))
        for level, e in ((top, Fraction(1, 3)), (middle, Fraction(2)), (bottom, Fraction(1)))
    ]
    tree = reconcile(shape, levels)

    corners = bottom.boxes[:, :, 0].T
    design = np.vstack(
        [np.eye(len(d.boxes))[:, owners(d.boxes, shape)[*corners]] for d, _ in levels]
    )
    precision = np.concatenate([np.full(len(n.values), 1 / n.variance) for _, n in levels])
    covariance = np.linalg.inv(design.T * precision @ design)
    values = np.concatenate([noisy.values for _, noisy in levels])
    assert tree.counts == pytest.approx(covariance @ design.T @ (precision * values))
    assert tree.leaf_variances == pytest.approx(np.diag(covariance))
    weights = random.random(len(tree.counts))
    assert tree.variance(weights) == pytest.approx(weights @ covariance @ weights)


def test_boxes_keep_the_counts_of_the_survey_and_lie_within_what_it_measured():
    counts = np.zeros((45, 70), int)
    counts[5:20, 30:40] = np.random.default_rng(0).geometric(0.05, (15, 10))
    records = Records(counts, (), True, 1)

    def meter():
        return Meter(Allowance.pure(Fraction(1)), row_linear=True, randomness=Randomness(0))

    found = survey(meter(), records, counts.shape, (True, True))
    tree = auto.auto(meter(), Grid(records, counts.shape))
    assert len(tree.boxes) < counts.size / 5
    leaves = owners(found.readings.leaves, counts.shape)
    for box, count in zip(tree.boxes, tree.counts, strict=True):
        cells = tuple(slice(*side) for side in box)
        assert count == pytest.approx(found.cells[cells].sum())
        assert len(np.unique(leaves[cells])) == 1
