"""Which subsets of the attributes to try (Srivastava, Namboodiri and Prabhakar, 2019)."""

import math
import random
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, combinations, islice

from dprelease.errors import InputError

MOST_SUBSETS = 100_000
_MOST_LISTED = 1_000_000  # beyond this, subsets are drawn at random and not listed first
_DRAWS_PER_SUBSET = 50

Subset = tuple[int, ...]


def size_for(balance: float, attributes: int) -> int:
    """The partition size for a trade-off number: -1 gives one attribute, and 1 gives all."""
    if not -1 <= balance <= 1:
        raise InputError(f"The trade-off number lies from -1 to 1, not at {balance}.")
    return math.floor(1 + (Fraction(str(balance)) + 1) / 2 * (attributes - 1))


def choose_subsets(
    attributes: int,
    size: int,
    *,
    forbidden: Sequence[frozenset[int]],
    favoured: Sequence[frozenset[int]],
    share: float,
    seed: int,
) -> list[Subset]:
    """Sample a share of the subsets that hold no forbidden set, favoured ones first."""

    def allowed(subset: Subset) -> bool:
        return not any(banned.issubset(subset) for banned in forbidden)

    generator = random.Random(seed)
    total = math.comb(attributes, size)
    candidates: Iterator[Subset]
    if total <= _MOST_LISTED:
        listed = list(filter(allowed, combinations(range(attributes), size)))
        wanted = _wanted(len(listed), share)
        generator.shuffle(listed)
        listed.sort(key=lambda subset: not any(liked.issubset(subset) for liked in favoured))
        candidates = iter(listed)
    else:
        wanted = _wanted(total, share)
        cores = [core for core in favoured if len(core) <= size]
        rounds = (
            _draw(group, attributes, size, generator) for group in (cores, [frozenset[int]()])
        )
        draws = chain.from_iterable(islice(each, _DRAWS_PER_SUBSET * wanted) for each in rounds)
        candidates = filter(allowed, draws)
    chosen: set[Subset] = set()
    while len(chosen) < wanted and (subset := next(candidates, None)) is not None:
        chosen.add(subset)
    if not chosen:
        raise InputError(
            f"No subset of {size} attributes was found that avoids the privacy exceptions. "
            "Lower the size, or drop an exception."
        )
    return sorted(chosen)


def _wanted(total: int, share: float) -> int:
    wanted = math.ceil(Fraction(str(share)) * total)
    if wanted > MOST_SUBSETS:
        raise InputError(
            f"That would try over {MOST_SUBSETS:,} subsets, which is the limit. Lower the "
            f"vertical expense to below {MOST_SUBSETS / total:.3g}, or name fewer attributes."
        )
    return wanted


def _draw(
    cores: Sequence[frozenset[int]], attributes: int, size: int, generator: random.Random
) -> Iterator[Subset]:
    """An endless stream of random subsets, each containing one of the cores."""
    others = {core: [index for index in range(attributes) if index not in core] for core in cores}
    while cores:
        core = generator.choice(cores)
        yield tuple(sorted([*core, *generator.sample(others[core], size - len(core))]))
