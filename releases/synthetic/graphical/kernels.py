"""The inner loops over made-up rows. `cells[s, i]` is row i's cell in scope s."""

import math

import numpy as np

from dprelease.mechanisms.compiling import compiled
from dprelease.releases.synthetic.trusted.domain import Codes, Floats, Ints


@compiled
def rescale(
    cells: Codes,
    weights: Floats,
    order: Ints,
    starts: Ints,
    potentials: Floats,
    targets: Floats,
    ridges: Floats,
    pace: float,
) -> None:
    """One pass of proportional fitting over the scopes in `order`, at a `pace` of at most 1.

    Each cell's potential takes a Newton step towards count + ridge × potential = target.
    """
    for scope in order:
        start, places = starts[scope], cells[scope]
        factors = np.zeros(starts[scope + 1] - start)
        for row in range(len(weights)):
            factors[places[row]] += weights[row]
        for cell in range(len(factors)):
            at, count = start + cell, factors[cell]
            step = (targets[at] - count - ridges[at] * potentials[at]) / (count + ridges[at])
            step = pace * (min(math.log1p(step), 1.5) if step > 0 else max(step, -2.0))
            potentials[at] += step
            factors[cell] = math.exp(step)
        for row in range(len(weights)):
            weights[row] *= factors[places[row]]


@compiled
def metropolis(
    cells: Codes,
    codes: Codes,
    proposed: Codes,
    margins: Floats,
    scopes: Ints,
    offsets: Ints,
    starts: Ints,
    potentials: Floats,
) -> None:
    """Give each row its `proposed` code in one column, if its margin plus the gain is positive.

    `scopes` hold the column, and `offsets[k, code]` is what a code adds to a cell of the k-th.
    """
    rows = np.flatnonzero(codes != proposed).astype(np.uint32)
    old, new, gains = codes[rows], proposed[rows], margins[rows]
    for k in range(len(scopes)):
        table, places, offset = potentials[starts[scopes[k]] :], cells[scopes[k]], offsets[k]
        for i in range(len(rows)):
            cell = places[rows[i]]
            gains[i] += table[np.uint32(cell + offset[new[i]] - offset[old[i]])] - table[cell]
    taken = gains > 0
    rows, old, new = rows[taken], old[taken], new[taken]
    for k in range(len(scopes)):
        places, offset = cells[scopes[k]], offsets[k]
        for i in range(len(rows)):
            places[rows[i]] += offset[new[i]] - offset[old[i]]
    for i in range(len(rows)):
        codes[rows[i]] = new[i]


@compiled
def balance(cells: Codes, rows: Ints, size: int, signs: Ints, passes: int) -> None:
    """Choose one of `rows` 2i and 2i + 1, by `signs[i]`, so that both halves have like counts.

    Here `cells[i]` lists row i's cells, out of `size` in all.
    """
    excess = np.zeros(size, dtype=np.int32)
    for turn in range(passes):
        for pair in range(len(signs)):
            one, other = cells[rows[2 * pair]], cells[rows[2 * pair + 1]]
            before = signs[pair] if turn else 0
            lean = 0
            for k in range(len(one)):
                lean += excess[one[k]] - excess[other[k]] - 2 * before * (one[k] != other[k])
            if lean:
                signs[pair] = -1 if lean > 0 else 1
            change = signs[pair] - before
            if change:
                for k in range(len(one)):
                    excess[one[k]] += change
                    excess[other[k]] -= change
