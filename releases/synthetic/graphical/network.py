"""Drawing rows from a chain of conditional tables, with little sampling error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dprelease.releases.synthetic.trusted.domain import Codes, Domain, Floats, Ints, Scope, join

_BLOCK_BITS = 11
_BALANCED_COLUMNS = 10
_BALANCED_CELLS = 2**16  # sort keys of 16 bits get numpy's radix sort


def stratified(count: int, random: np.random.Generator) -> Floats:
    """Uniform numbers such that every aligned run of 2**k has one in each interval of 2**-k.

    Runs are merged in pairs: the two numbers that share an interval toss a coin for its halves.
    The coins are fresh in each call, so two calls are independent of each other.
    """
    bits = min(_BLOCK_BITS, max(count - 1, 0).bit_length())
    block, blocks = 1 << bits, -(-count >> bits)
    # With positions in bit-reversed order, the runs to merge are always half the array apart.
    owners = np.arange(blocks * block, dtype=np.int32).reshape(blocks, *[2] * bits).T.flatten()
    half = len(owners) // 2
    for coins in random.integers(2, size=(bits, half), dtype=np.bool_):
        swap = (owners[half:] - owners[:half]) * coins
        owners[0::2], owners[1::2] = owners[:half] + swap, owners[half:] - swap
    uniform = np.empty(len(owners))
    uniform[owners] = ((np.arange(block) + random.random((blocks, block))) / block).ravel()
    return uniform[:count]


def draw_cells(weights: Floats, group_of: Ints, groups: Ints, uniform: Floats) -> Ints:
    """For each of `groups`, one of its cells, with a chance in proportion to the cell's weight."""
    order = np.argsort(group_of, kind="stable")
    weights = weights + 1e-300  # a group without weight is drawn evenly
    ends = np.cumsum((weights / np.bincount(group_of, weights)[group_of])[order])
    sizes = np.bincount(group_of)
    last = np.cumsum(sizes) - 1
    found = np.searchsorted(ends, groups + uniform, side="right")
    return order[np.clip(found, (last - sizes + 1)[groups], last[groups])]


@dataclass(frozen=True)
class Conditional:
    """Weights over `scope`, from which it is drawn once its part `given` is known."""

    scope: Scope
    given: Scope
    weights: Floats

    def write(self, domain: Domain, codes: Codes, cells: Ints) -> None:
        """Give each row the groups of its cell, as their first codes."""
        for column, level in set(self.scope) - set(self.given):
            group = domain.projection(self.scope, ((column, level),))
            codes[column] = domain.examples[column][level][group][cells]


@dataclass(frozen=True)
class Network:
    """A distribution as conditionals, each given only what the earlier ones have drawn."""

    domain: Domain
    conditionals: Sequence[Conditional]

    def sample(self, count: int, random: np.random.Generator) -> Codes:
        """`count` rows in no particular order, each with exactly the network's distribution."""
        codes = np.zeros((len(self.domain), count), dtype=np.int32)
        known: Scope = ()
        for step in self.conditionals:
            groups = self.domain.locate(codes, step.given)
            order = self._alike_together(codes, groups, step.given, known, random)
            group_of = self.domain.projection(step.scope, step.given)
            cells = np.empty(count, dtype=np.int64)
            cells[order] = draw_cells(
                step.weights, group_of, groups[order], stratified(count, random)
            )
            step.write(self.domain, codes, cells)
            known = join([known, step.scope])
        return codes[:, random.permutation(count)]

    def then(self, steps: Sequence[Conditional]) -> "Network":
        """This, with some columns drawn anew at the end."""
        return Network(self.domain, [*self.conditionals, *steps])

    def _alike_together(
        self, codes: Codes, groups: Ints, given: Scope, known: Scope, random: np.random.Generator
    ) -> Ints:
        """An order of the rows by group and then by other columns that are already drawn.

        Stratified draws along it spread new values evenly over those columns as well.
        """
        cells = self.domain.cells(given)
        for position in random.permutation(len(known))[:_BALANCED_COLUMNS]:
            column, level = known[position]
            extra = ((column, min(level, 1)),)
            size = self.domain.cells(extra)
            if column not in dict(given) and cells * size <= _BALANCED_CELLS:
                groups = groups * size + self.domain.locate(codes, extra)
                cells *= size
        return np.argsort(groups.astype(np.min_scalar_type(cells - 1)), kind="stable")
