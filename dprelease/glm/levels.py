"""Setting aside the levels that noise hides, so that they do not blur the other coefficients."""

from fractions import Fraction

import numpy as np

from dprelease.engines.scanning import Blocks
from dprelease.glm import trusted
from dprelease.glm.design import INTERCEPT, Design, Floats, Pruned, Shape
from dprelease.metering import Meter, Records

_SEEN = 2.5  # a level counts as seen from this many standard deviations of its noise
_MOST_SET_ASIDE = 0.25  # of the rows, for one set of dummies


def prune(
    meter: Meter, blocks: Records[Blocks], design: Design, shape: Shape, whole: Fraction
) -> tuple[Pruned, Floats]:
    """The pruned design, and the share of records at each of its dummies."""
    kinds, norm = shape.kinds, 2 if meter.allowance.gaussian else 1
    rare, spare = np.zeros((2, len(kinds)), dtype=bool)
    if not (kinds >= 0).any():
        return Pruned(design, ~rare, rare, ()), np.zeros(len(kinds))
    noisy = meter.noise(
        trusted.level_counts(blocks, norm, design, shape), whole * Fraction(5 - norm, 100)
    )
    step = trusted.levels_clip(norm, shape) / trusted.VECTOR_STEPS
    values, error = noisy.values.astype(float) * step, noisy.variance**0.5 * step
    sets = np.unique(kinds[kinds >= 0])
    counts, references = np.zeros(len(kinds)), values[: len(sets)]
    counts[kinds >= 0] = values[len(sets) :]
    size = max(values.sum() / len(sets), 2 * error, 1)
    least, without_reference = _SEEN * error + 0.5 / (shape.unit_rows or 1), []
    for kind, reference in zip(sets, references, strict=True):
        members, seen = kinds == kind, (kinds == kind) & (counts > least)
        if counts[seen].sum() + reference * (reference > least) < (1 - _MOST_SET_ASIDE) * size:
            continue
        rare |= members & ~seen
        if reference <= least and kinds[0] == INTERCEPT and seen.any():
            without_reference.append(members)
            spare[np.argmax(counts * seen)] = True  # the commonest level stands in for it
    kept = ~(rare | spare)
    return Pruned(design, kept, rare, tuple(without_reference)), (counts[kept] / size).clip(0, 1)
