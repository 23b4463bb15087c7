"""A public binary tree over a grid, in which every level is itself a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

SHORT = 12  # on an axis of fewer cells, few ranges would contain a node of several

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Step:
    """From one level to the next: each node is halved along `axis`, unless it is one cell thick.

    A node that is not halved is its own first and last child.
    """

    axis: int
    first: Array
    last: Array
    widths: Array  # of the children, in cells
    dimensions: int

    def along(self, values: Array) -> Array:
        """One value for each position on the axis, shaped to broadcast over a level."""
        return values.reshape(-1, *[1] * (self.dimensions - self.axis - 1))

    @property
    def halved(self) -> Array:
        return self.along(self.first != self.last)

    @property
    def even(self) -> Array:
        """The first half's part of each node's cells."""
        first, last = self.widths[self.first], self.widths[self.last]
        return self.along(first / (first + last))

    def halves(self, children: Array) -> tuple[Array, Array]:
        return children.take(self.first, self.axis), children.take(self.last, self.axis)

    def total(self, children: Array) -> Array:
        first, last = self.halves(children)
        return np.asarray(first + last * self.halved)

    def join(self, first: Array, last: Array) -> Array:
        """The level of children. A node that is not halved takes its value from `first`."""
        shape = list(first.shape)
        shape[self.axis] = len(self.widths)
        children = np.empty(shape, first.dtype)
        before: tuple[Any, ...] = (slice(None),) * self.axis
        children[(*before, self.last)] = last
        children[(*before, self.first)] = first
        return children

    def spread(self, parents: Array) -> Array:
        """Each child gets its parent's value."""
        return np.repeat(parents, self.last - self.first + 1, self.axis)


class Halving:
    """Halves the unordered and the short axes to single cells first, then the `long` ones in turn.

    Level 0 is the whole grid and the last level its cells. Sizes need not be powers of two.
    """

    def __init__(self, shape: Sequence[int], ordered: Sequence[bool]) -> None:
        self.shape = tuple(shape)
        self.ordered = tuple(ordered)
        self.steps: list[Step] = []
        self.edges = [[np.array([0, size]) for size in shape]]
        sides = [size * in_order for size, in_order in zip(shape, ordered, strict=True)]
        self.long = [size > 1 and size >= min(SHORT, max(sides) / 2) for size in sides]
        cuts = [0] * len(shape)
        while axes := [axis for axis, size in enumerate(shape) if 2 ** cuts[axis] < size]:
            axis = min(axes, key=lambda axis: (self.long[axis], ordered[axis], cuts[axis]))
            cuts[axis] += 1
            pieces = min(2 ** cuts[axis], shape[axis])
            edges = list(self.edges[-1])
            coarse, edges[axis] = edges[axis], np.arange(pieces + 1) * shape[axis] // pieces
            starts = np.searchsorted(edges[axis], coarse)
            widths = np.diff(edges[axis])
            self.steps.append(Step(axis, starts[:-1], starts[1:] - 1, widths, len(shape)))
            self.edges.append(edges)

    @property
    def depth(self) -> int:
        return len(self.steps)

    def shape_at(self, level: int) -> tuple[int, ...]:
        return tuple(len(edges) - 1 for edges in self.edges[level])

    def totals(self, cells: Array) -> list[Array]:
        """The sums of `cells` over the nodes of every level."""
        levels = [cells]
        for step in reversed(self.steps):
            levels.append(step.total(levels[-1]))
        return levels[::-1]

    def to_cells(self, level: int, values: Array) -> Array:
        """Each cell gets the value of its node on `level`."""
        for step in self.steps[level:]:
            values = step.spread(values)
        return values

    def boxes(self, level: int, where: Array) -> Array:
        """The nodes of `level` that `where` marks, as [start, stop) by node and axis."""
        places = zip(self.edges[level], np.nonzero(where), strict=True)
        sides = [np.column_stack([edges[at], edges[at + 1]]) for edges, at in places]
        return np.stack(sides, axis=1).astype(np.int32)
