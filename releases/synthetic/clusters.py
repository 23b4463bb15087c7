"""Clusters of rows found by a private k-d tree, and rows made from their noisy centroids."""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from dprelease.metering import Records
from dprelease.releases.inference.tidying import non_negative
from dprelease.releases.synthetic.graphical.network import Conditional, Network
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.domain import Domain, Floats, Ints
from dprelease.releases.synthetic.trusted.statistics import Clustered, Direction

RANK_STEPS = 32
_DEEPEST = 10
_LEAST_SIGNAL = 8  # the size of a cluster, in deviations of the noise on its sums
_MOST_GROUPS = 16
_MOST_CENTROID_GROUPS = 256


def mixture(survey: Survey, weights: Floats, parts: Sequence[tuple[int, Floats]]) -> Network:
    """Rows from weighted components, numbered in one more column after the table's own.

    For each column, `parts` gives a level and its groups' weights in each component.
    """
    component = ((len(survey.domain), 0),)
    steps = [Conditional(component, (), weights)]
    for column, (level, table) in enumerate(parts):
        steps.append(Conditional(((column, level), *component), component, table.T.ravel()))
        steps.append(survey.refinement(column, level))
    return Network(Domain([*survey.domain.levels, [np.arange(len(weights))]]), steps)


def ranks(survey: Survey, column: int) -> Ints:
    """The middle rank of each code, from −RANK_STEPS to RANK_STEPS, so no value is an outlier."""
    counts = survey.counts[column]
    order = np.arange(len(counts)) if survey.columns[column].scale.ordered else np.argsort(-counts)
    middles = np.empty(len(counts))
    middles[order] = (np.cumsum(counts[order]) - counts[order] / 2) / counts.sum()
    return np.rint((2 * middles - 1) * RANK_STEPS).astype(np.int64)


def along(survey: Survey, column: int) -> tuple[int, Direction]:
    """A level of one column with few groups, and the direction whose slices they are."""
    level = survey.level(column, _MOST_GROUPS)
    cuts = np.arange(1, survey.domain.sizes[column][level])
    return level, Direction({column: survey.domain.levels[column][level]}, cuts)


def centroids(survey: Survey, directions: Iterable[Direction]) -> Network:
    """Halve clusters along `directions` in turn, then measure each one's size and centre.

    Categories, columns of very few values and columns with nulls have no mean. Each cluster keeps
    a noisy histogram of those. Every measurement is over disjoint clusters, so costs one histogram.
    """
    meter, width = survey.spender.meter, len(survey.domain)
    share = meter.left * Fraction(2, 3) / (width + 1)
    smallest = _LEAST_SIGNAL * max(1, survey.spender.deviation(share))
    clustered, count = _grow(survey, iter(directions), smallest, meter.left / 3)
    whole = Direction({0: np.zeros(survey.columns[0].size, np.int64)}, np.array([], np.int64))
    noisy = meter.noise(statistics.slice_counts(clustered, whole, count), share)
    sizes = non_negative(noisy.values.astype(float), survey.total)
    parts = [_centre(survey, clustered, column, sizes, share) for column in range(width)]
    return mixture(survey, sizes, parts)


def _grow(
    survey: Survey, directions: Iterator[Direction], smallest: float, share: Fraction
) -> tuple[Records[Clustered], int]:
    depth = int(np.clip(math.log2(survey.total / smallest) + 1, 1, _DEEPEST))
    clustered, count = statistics.one_cluster(survey.rows), 1
    for _ in range(depth):
        direction = next(directions)
        slices = statistics.slice_counts(clustered, direction, count)
        below = (
            survey.spender.meter.noise(slices, share / depth)
            .values.reshape(count, -1)
            .cumsum(axis=1)
        )
        smaller_half = np.minimum(below, below[:, -1:] - below)
        halved = smaller_half.max(axis=1) >= smallest / 2
        upper = np.arange(below.shape[1]) > smaller_half.argmax(axis=1)[:, None]
        new_labels = count + np.cumsum(halved) - 1
        labels = np.where(upper & halved[:, None], new_labels[:, None], np.arange(count)[:, None])
        clustered = statistics.reassigned(clustered, direction, labels)
        count += int(halved.sum())
        survey.spender.report()
    return clustered, count


def _centre(
    survey: Survey, clustered: Records[Clustered], column: int, sizes: Floats, share: Fraction
) -> tuple[int, Floats]:
    meter, bins = survey.spender.meter, survey.columns[column]
    survey.spender.report()
    if not bins.scale.ordered or bins.scale.column.nullable or bins.size <= _MOST_GROUPS / 2:
        level, direction = along(survey, column)
        noisy = meter.noise(statistics.slice_counts(clustered, direction, len(sizes)), share)
        tables = noisy.values.reshape(len(sizes), -1).astype(float)
        return level, np.array(
            [non_negative(t, max(n, 1)) for t, n in zip(tables, sizes, strict=True)]
        )
    sums = statistics.cluster_sums(clustered, column, ranks(survey, column), len(sizes))
    mean_ranks = meter.noise(sums, share).values.astype(float) / np.maximum(sizes, 1) / RANK_STEPS
    level = survey.level(column, _MOST_CENTROID_GROUPS)
    ends = np.cumsum(survey.grouped(column, level)) / survey.total
    # Noise can push a mean rank to the very end, where the emptiest bins lie.
    groups = np.searchsorted(ends, np.clip((mean_ranks + 1) / 2, 0.01, 0.99))
    return level, np.eye(len(ends))[groups]
