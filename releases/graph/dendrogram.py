"""A hierarchical random graph (Clauset, Moore and Newman 2008): fitting one, and sampling it."""

import heapq
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from dprelease.releases.graph.trusted.structure import Floats, Ints, Regions, pairs_among

_LEAST_SIDE = 1 / 16  # of a span, which bounds the depth of the tree


@dataclass(frozen=True, eq=False)
class Dendrogram(Regions):
    @classmethod
    def fit(cls, edges: Ints, order: Ints, most_cuts: int) -> "Dendrogram":
        """Make, one at a time, the cut that most raises the likelihood of these (public) edges."""
        spans, children = [[0, len(order), len(order)]], [0]
        queue: list[tuple[float, int, int, Ints]] = []

        def consider(region: int, inside: Ints) -> None:
            start, _, stop = spans[region]
            if stop - start > 2 and len(inside):
                gain, cut = _best_cut(inside - start, stop - start)
                heapq.heappush(queue, (-gain, region, start + cut, inside))

        consider(0, np.sort(np.argsort(order)[edges], axis=1))
        while queue and len(spans) < 2 * most_cuts:
            _, region, cut, inside = heapq.heappop(queue)
            start, _, stop = spans[region]
            spans[region][1], children[region] = cut, len(spans)
            spans += [[start, cut, cut], [cut, stop, stop]]
            children += [0, 0]
            consider(len(spans) - 2, inside[inside[:, 1] < cut])
            consider(len(spans) - 1, inside[inside[:, 0] >= cut])
        return cls(order, np.array(spans), np.array(children))

    def sample(self, counts: Ints, random: np.random.Generator) -> Ints:
        """`counts[r]` distinct pairs from each region r, uniformly, or all that it has."""
        parts = []
        for (start, cut, stop), count in zip(self.spans.tolist(), counts.tolist(), strict=True):
            pairs = pairs_among(stop - start) if cut == stop else (cut - start) * (stop - cut)
            picks = random.choice(pairs, min(count, pairs), replace=False)
            if cut == stop:  # each node with those up to halfway round the span
                steps, left = np.divmod(picks, stop - start)
                right = (left + steps + 1) % (stop - start)
            else:
                right, left = np.divmod(picks, cut - start)
                right += cut - start
            parts.append(np.column_stack([left, right]) + start)
        return np.asarray(self.order[np.concatenate(parts)])


def _best_cut(edges: Ints, size: int) -> tuple[float, int]:
    """The gain in log-likelihood from the best cut of nodes 0 to size − 1, and its place."""
    margin = max(1, int(size * _LEAST_SIDE))
    cuts = np.arange(margin, size - margin + 1)
    left = np.cumsum(np.bincount(edges[:, 1], minlength=size))[cuts - 1]
    right = len(edges) - np.cumsum(np.bincount(edges[:, 0], minlength=size))[cuts - 1]
    rest = size - cuts
    fits = (
        _likelihood(left, cuts * (cuts - 1) // 2)
        + _likelihood(right, rest * (rest - 1) // 2)
        + _likelihood(len(edges) - left - right, cuts * rest)
    )
    return float(fits.max() - _likelihood(len(edges), pairs_among(size))), int(cuts[fits.argmax()])


def _likelihood(edges: Ints | int, pairs: Ints | int) -> Floats:
    density = edges / np.maximum(pairs, 1)
    return np.asarray(xlogy(edges, density) + xlogy(pairs - edges, 1 - density))
