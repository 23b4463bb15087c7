"""The inner loops of assignment. A slot is a place for one row under one parent."""

from typing import Any

import numpy as np

from dprelease.mechanisms.compiling import compiled

_PARTNERS = 6  # a larger family is judged by this many of its rows, chosen anew each time


@compiled
def sweep(
    codes: Any,
    own: int,
    rows: Any,
    order: Any,
    strata: Any,
    families: Any,
    pairs: Any,
    potentials: Any,
    least: float,
    random: np.random.Generator,
) -> None:
    """Offer each two slots in `order` the other's row, if in one stratum. Barker's rule decides.

    A slot's `codes` are its ancestors', and from `own` on its row's. `families` gives each slot's
    first sibling, their number and its size class. A pair's second feature is past the codes if
    it is a sibling's. No swap is made that gains only `least`.
    """
    width = codes.shape[1]
    for place in range(0, len(order) - 1, 2):
        one, other = order[place], order[place + 1]
        if strata[one] != strata[other] or families[one, 0] == families[other, 0]:
            continue
        gain = 0.0
        for slot, coming in ((one, other), (other, one)):
            start, size, kind = families[slot, 0], families[slot, 1], families[slot, 2]
            partners = min(size - 1, _PARTNERS)
            offset = int(random.random() * (size - 1)) if partners < size - 1 else 0
            for pair in range(len(pairs)):
                first, second = pairs[pair, 0], pairs[pair, 1]
                if second < width:
                    above = codes[slot, first]
                    gain += potentials[pair, 0, above, codes[coming, second]]
                    gain -= potentials[pair, 0, above, codes[slot, second]]
                    continue
                second -= width - own
                new, old, total = codes[coming, first], codes[slot, first], 0.0
                new_second, old_second = codes[coming, second], codes[slot, second]
                step = offset
                for _ in range(partners):
                    step = step + 1 if step < size - 1 else 1
                    sibling = slot + step if slot + step < start + size else slot + step - size
                    its_first, its_second = codes[sibling, first], codes[sibling, second]
                    total += potentials[pair, kind, new, its_second]
                    total -= potentials[pair, kind, old, its_second]
                    total += potentials[pair, kind, its_first, new_second]
                    total -= potentials[pair, kind, its_first, old_second]
                gain += total / max(partners, 1) / (2 if first == second else 1)
        if gain > least and random.random() * (1 + np.exp(-gain)) < 1:
            rows[one], rows[other] = rows[other], rows[one]
            for column in range(own, width):
                codes[one, column], codes[other, column] = codes[other, column], codes[one, column]


@compiled
def count(
    codes: Any,
    own: int,
    weights: Any,
    families: Any,
    pairs: Any,
    tables: Any,
    random: np.random.Generator,
) -> None:
    """Add each slot's weight to its cell of every pair's table, beside one sibling at random."""
    width = codes.shape[1]
    for slot in range(len(codes)):
        start, size, kind = families[slot, 0], families[slot, 1], families[slot, 2]
        sibling = start + (slot - start + 1 + int(random.random() * (size - 1))) % size
        for pair in range(len(pairs)):
            first, second = codes[slot, pairs[pair, 0]], pairs[pair, 1]
            if second < width:
                tables[pair, 0, first, codes[slot, second]] += weights[slot]
            elif size > 1:
                tables[pair, kind, first, codes[sibling, second - width + own]] += weights[slot]
