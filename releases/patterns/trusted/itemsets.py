"""Private baskets, and the supports of sets of items in them."""

import functools
import heapq
import operator

import numpy as np

from dprelease.engines.base import Table
from dprelease.metering import Sensitivity, statistic, transform
from dprelease.releases.patterns.trusted.codes import Array, Pattern, best
from dprelease.releases.patterns.trusted.collection import Collection, count_bits, split
from dprelease.releases.patterns.trusted.records import Coding, records_in


class Baskets(Collection):
    def holders(self, pattern: Pattern) -> Array:
        return functools.reduce(operator.and_, map(self.seed_bits, pattern))


@transform()
def baskets(table: Table, column: str, coding: Coding) -> Baskets:
    """Each record as the set of its items."""
    items = coding.codes(table.columns[column])
    known = items >= 0
    return Baskets(records_in(table), coding.size, items[known], table.unit[known])


@statistic(lambda bases: Sensitivity(l1=len(split(bases)), monotone=True))
def basis_cells(records: Baskets, bases: Array) -> Array:
    """For each of the `joined` bases, the baskets that hold exactly each subset of its items.

    Bit i of a cell's number stands for the basis's item i. A basket is in one cell of each basis.
    """
    histograms = []
    for basis in split(bases):
        cells = np.zeros(records.size, np.int64)
        for bit, item in enumerate(basis):
            cells[records.records_with(item)] += 1 << bit
        histograms.append(np.bincount(cells, minlength=1 << len(basis)))
    return np.concatenate(histograms)


@statistic(Sensitivity(linf=1))
def item_count_scores(records: Baskets, top: int, longest: int) -> Array:
    """For n = 1, 2 ...: positive if just n items have the support of the `top`-th itemset.

    A record raises every support by 0 or 1, and so every order statistic of them. A score is the
    lesser of two differences between such statistics, each of which moves by at most 1.
    """
    items = best(records.seed_supports, top)
    margins = records.seed_supports[items] - _last_support(records, items, top, longest)
    return np.minimum(margins + 1, np.append(-margins[1:], margins[-1] + 1))


def _last_support(records: Baskets, items: Array, top: int, longest: int) -> int:
    """The exact support of the `top`-th itemset, or 0. It needs no item beyond the `top` best."""
    bits = np.stack([records.seed_bits(item) for item in items.tolist()])
    heap: list[tuple[int, Pattern]] = [
        (-count, (at,)) for at, count in enumerate(count_bits(bits).tolist())
    ]
    for _ in range(top - 1):
        if not heap:
            break
        _, ranks = heapq.heappop(heap)
        if len(ranks) < longest:
            counts = count_bits(bits[: ranks[-1]] & np.bitwise_and.reduce(bits[list(ranks)]))
            for at, count in enumerate(counts.tolist()):
                heapq.heappush(heap, (-count, (*ranks, at)))
    return -heap[0][0] if heap else 0
