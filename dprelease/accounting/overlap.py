"""The heaviest cell under weighted regions: exact within a work limit, else an upper bound.

The problem is NP-hard. The search fixes one column after another, always extending the partial
cell with the highest bound, so it may stop at any time: that bound covers all that is unexplored.
A set of boxes is an integer with a bit for each.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from operator import getitem

from dprelease.accounting.region import Region
from dprelease.accounting.values import Ranges, Texts, Values

# In table look-ups, not seconds, so that an audit on another machine reaches the same answer.
WORK_LIMIT = 1_000_000
_QUICK_FRACTION = 50


def max_overlap(weights: Mapping[Region, Fraction], *, quick: bool = False) -> Fraction:
    """No less than the largest sum of weights over the regions that cover one cell."""
    return _overlap(weights, WORK_LIMIT // _QUICK_FRACTION if quick else WORK_LIMIT)[0]


def heaviest_regions(weights: Mapping[Region, Fraction]) -> set[Region]:
    """The regions that cover that cell, for people to read. All, if the search met its limit."""
    return {Region.EVERYTHING, *_overlap(weights, WORK_LIMIT)[1]} & weights.keys()


def _overlap(
    weights: Mapping[Region, Fraction], work_limit: int
) -> tuple[Fraction, Iterable[Region]]:
    everywhere = weights.get(Region.EVERYTHING, Fraction(0))
    regions = [r for r, weight in weights.items() if r and weight and r != Region.EVERYTHING]
    if len(regions) < 2:
        return sum((weights[region] for region in regions), everywhere), regions
    regions.sort(key=lambda region: region.key)
    scale = math.lcm(*(weights[region].denominator for region in regions))
    whole = [int(weights[region] * scale) for region in regions]
    unit = math.gcd(*whole)
    found, boxes = _heaviest(tuple(regions), tuple(weight // unit for weight in whole), work_limit)
    return everywhere + Fraction(found * unit, scale), _holding(tuple(regions), boxes)


@lru_cache(maxsize=256)
def _heaviest(
    regions: tuple[Region, ...], weights: tuple[int, ...], work_limit: int
) -> tuple[int, int]:
    return _Search(_layout(regions), weights).run(work_limit)


def _holding(regions: tuple[Region, ...], boxes: int) -> Iterator[Region]:
    layout = _layout(regions)
    carried = boxes + layout.boxes
    for region, spare in zip(regions, layout.spare_positions, strict=True):
        if carried >> spare & 1:
            yield region


class _Layout:
    """Bits for the boxes, and for each column the sets of boxes that one value can lie in.

    A region's bits are adjacent and followed by a spare one. Adding `boxes` to a set carries into
    the spare bit of exactly those regions that still have a box in it.
    """

    def __init__(self, regions: tuple[Region, ...]) -> None:
        conditions: dict[str, dict[Values, int]] = defaultdict(lambda: defaultdict(int))
        spans, self.spare_positions, position = [], [], 0
        for region in regions:
            spans.append(((1 << len(region.boxes)) - 1) << position)
            for box in region.boxes:
                for column, values in box.items():
                    conditions[column][values] |= 1 << position
                position += 1
            self.spare_positions.append(position)
            position += 1
        self.boxes = sum(spans)
        self.spares = sum(1 << spare for spare in self.spare_positions)
        bound = {column: sum(sets.values()) for column, sets in conditions.items()}
        order = sorted(bound, key=lambda column: (-bound[column].bit_count(), column))
        self.choices = [
            [piece | self.boxes & ~bound[column] for piece in _pieces(conditions[column])]
            for column in order
        ]
        # Each region is counted at the last column that it depends on.
        self.settled_at = [0] * len(order)
        for span in spans:
            self.settled_at[max(i for i, name in enumerate(order) if bound[name] & span)] |= span


_layout = lru_cache(maxsize=64)(_Layout)


def _pieces(conditions: Mapping[Values, int]) -> list[int]:
    """The boxes that hold each value of a column, for enough values to include the best."""
    ranges = [(v, bits) for v, bits in conditions.items() if isinstance(v, Ranges)]
    texts = [(v, bits) for v, bits in conditions.items() if isinstance(v, Texts)]
    null = sum(bits for values, bits in conditions.items() if values.null)
    pieces = {null, *_number_pieces(ranges), *_text_pieces(texts)}
    return sorted(pieces - {0})


def _number_pieces(conditions: Iterable[tuple[Ranges, int]]) -> Iterator[int]:
    """Sweep upwards; a set can only be the best just before one of its spans ends."""
    ends = sorted(
        (end, closes, bits)
        for values, bits in conditions
        for span in values.spans
        for closes, end in enumerate(span)
    )
    inside, grew = 0, False
    for _, closes, bits in ends:
        if closes and grew:
            yield inside
        inside ^= bits
        grew = not closes


def _text_pieces(conditions: list[tuple[Texts, int]]) -> list[int]:
    unnamed = sum(bits for values, bits in conditions if values.others)
    named: dict[str, int] = defaultdict(lambda: unnamed)
    for values, bits in conditions:
        for text in values.named:
            named[text] ^= bits
    return [unnamed, *named.values()]


class _Search:
    def __init__(self, layout: _Layout, weights: tuple[int, ...]) -> None:
        self.layout = layout
        self.work = 0
        by_position = dict(zip(layout.spare_positions, weights, strict=True))
        self.tables = []  # for each byte of a set, the weight of its 256 patterns
        for start in range(0, layout.spares.bit_length(), 8):
            table = [0]
            for position in range(start, start + 8):
                weight = by_position.get(position)
                table += [total + weight for total in table] if weight else table
            self.tables.append(table)

    def weigh(self, boxes: int) -> int:
        """The weight of the regions that have a box in the set."""
        self.work += len(self.tables)
        regions = (boxes + self.layout.boxes) & self.layout.spares
        return sum(map(getitem, self.tables, regions.to_bytes(len(self.tables), "little")))

    def best_choice(self, boxes: int, column: int) -> int:
        return max(map(self.weigh, {boxes & choice for choice in self.layout.choices[column]}))

    def bound(self, boxes: int, depth: int) -> int:
        """Let every open column take the value that is best for the regions it settles."""
        settled_at = self.layout.settled_at
        total = self.weigh(boxes & sum(settled_at[:depth]))
        for column in range(depth, len(settled_at)):
            if mine := boxes & settled_at[column]:
                total += self.best_choice(mine, column)
        return total

    def run(self, work_limit: int) -> tuple[int, int]:
        """The bound, and the boxes that reach it: all of them, if the work ran out."""
        everything, columns = self.layout.boxes, len(self.layout.choices)
        ceiling = min(self.best_choice(everything, column) for column in range(columns))
        # Highest bound first, then deepest. `rough` bounds are tightened when they reach the top.
        heap, seen = [(-ceiling, 0, True, everything)], set()
        while self.work < work_limit:
            negated, negated_depth, rough, boxes = heapq.heappop(heap)
            bound, depth = -negated, -negated_depth
            if rough:
                tighter = min(bound, self.bound(boxes, depth))
                heapq.heappush(heap, (-tighter, -depth, False, boxes))
                continue
            if depth >= columns - 1:  # with one column open, the tightened bound is reached
                return bound, max({boxes & c for c in self.layout.choices[depth]}, key=self.weigh)
            for child in {boxes & choice for choice in self.layout.choices[depth]}:
                if (depth, child) not in seen:
                    seen.add((depth, child))
                    heapq.heappush(heap, (-min(bound, self.weigh(child)), -depth - 1, True, child))
        return -heap[0][0], everything
