"""The private counts that a spatial method works on, and the measurements that most share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from dprelease.metering import Meter, Noisy, Records, Share
from dprelease.metering.partition import group_sums
from dprelease.releases.spatial.boxes import Array, Division, Shape, owners, whole
from dprelease.releases.spatial.tree import BoxTree, reconcile

SIZING = Fraction(1, 50)  # the share that buys the number of rows, which only sets sizes
ROWS_PER_BOX = 10  # in noise scales, where noise and unevenness balance (Qardaji et al. 2013)


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows per cell of a public grid."""

    counts: Records[Array]
    shape: Shape

    def count(self, meter: Meter, boxes: Array, share: Share) -> Noisy:
        """A record is counted in the one box that owns its cell, so the sensitivity is 1."""
        return meter.noise(group_sums(self.counts, owners(boxes, self.shape), len(boxes)), share)

    def total(self, meter: Meter, share: Share) -> float:
        return float(self.count(meter, whole(self.shape).boxes, share).values[0])

    def count_leaves(self, meter: Meter, boxes: Array) -> BoxTree:
        """Spend the rest on boxes that cover the grid."""
        division = Division(boxes, whole(self.shape).parents.repeat(len(boxes)))
        return reconcile(self.shape, [(division, self.count(meter, boxes, meter.left))])

    def count_levels(self, meter: Meter, levels: Sequence[Division]) -> BoxTree:
        """Spend the rest on levels of fan-out 4, with shares that grow downwards by 2^(1/3).

        That is the best split for rectangles (Cormode et al. 2012).
        """
        weights = [round(100 * 2 ** (depth / 3)) for depth in range(len(levels))]
        unit = meter.left / sum(weights)
        counted = [
            (level, self.count(meter, level.boxes, unit * weight))
            for level, weight in zip(levels, weights, strict=True)
        ]
        return reconcile(self.shape, counted)

    def scale(self, meter: Meter, share: Fraction) -> float:
        """The scale of Laplace noise on a count bought with this share."""
        return float(self.counts.max_contribution / meter.allowance.epsilon(share))

    def affordable_boxes(self, meter: Meter) -> float:
        """How many boxes the rest of the budget can count well, from a noisy number of rows."""
        rows = self.total(meter, SIZING * meter.left)
        boxes = rows / (ROWS_PER_BOX * self.scale(meter, meter.left))
        return min(max(boxes, 1), 16 * max(self.shape) ** 2)

    @property
    def height(self) -> int:
        """Halvings of both sides that it takes to reach single cells."""
        return math.ceil(math.log2(max(self.shape)))
