"""A prior on how a node's rows divide between its halves, learned from the noisy counts.

It is a mixture of habits. A node may follow the slope of its neighbours, put everything on one
side, split evenly, or split as the nodes beside it on other ordered axes do. The mixture's weights
are fitted afresh on each level, so smooth, spiky and striped data each get a prior of their own.
"""

from typing import NamedTuple

import numpy as np

from dprelease.releases.inference.adaptive.halving import Array, Step

SLOPE, EVEN, SLAB, BESIDE = range(4)  # the guesses that `guesses` returns, in order


class Habit(NamedTuple):
    """The first half's fraction is `centre` (a guess, or a number) give or take `spread`."""

    centre: int | float
    spread: float
    weight: float


HABITS = (
    Habit(SLOPE, 0.005, 1),
    Habit(SLOPE, 0.04, 1),
    Habit(SLOPE, 0.13, 1.5),
    Habit(EVEN, 0.01, 0.3),
    Habit(EVEN, 0.3, 2),
    Habit(0.0, 0, 1),
    Habit(1.0, 0, 1),
    Habit(0.004, 0.005, 0.7),  # stragglers beside a crowd, which would else be taken for noise
    Habit(0.996, 0.005, 0.7),
    Habit(0.06, 0.07, 1),
    Habit(0.94, 0.07, 1),
)
CROSS_HABITS = (  # these need a second axis
    Habit(SLAB, 0.02, 0.8),
    Habit(SLAB, 0.1, 0.8),
    Habit(BESIDE, 0.02, 0.8),
    Habit(BESIDE, 0.1, 0.8),
)
EMPTIER = 5
FIT_ROUNDS = 15
MOST_FITTED = 20_000  # nodes of a level that its weights are fitted to
INHERITED = 0.6  # the part of those weights' starting point that comes from the level above
PRIOR_NODES = 8  # the starting point counts as this many nodes
PRIOR_PRECISION = 10  # of the slope's guess, against the fractions seen on other axes
ROUGHNESS = 0.02  # the variance about any guess of true fractions near a half
SLAB_TRUST = 6  # errors that a whole slab shares add up along a range's edge, so its guess leads
TINY = 1e-14


class Contrast(NamedTuple):
    """What measurements below some nodes say of their halves, apart from the nodes' totals.

    The first half of a node with total T was seen as `offset + lean × T`, with this `variance`.
    """

    where: Array
    offset: Array
    lean: Array
    variance: Array

    def take(self, part: slice) -> "Contrast":
        return Contrast(self.where, self.offset[part], self.lean[part], self.variance[part])


class Mixture(NamedTuple):
    """For each habit (row) and node: the first half is `fractions × T`, with this variance."""

    weights: Array
    fractions: Array
    variances: Array

    def odds(self, misses: Array, variances: Array) -> Array:
        """How likely each habit is, for each node, given what each failed to explain."""
        joint = self.weights * _likelihoods(misses, variances)
        return np.asarray(joint / joint.sum(0))


class Prior(NamedTuple):
    """One level's weights, and the totals and guesses of its nodes that have contrasts."""

    habits: tuple[Habit, ...]
    weights: Array
    totals: Array
    guesses: list[Array]

    def mixture(self, part: slice) -> Mixture:
        total = self.totals[part]
        fractions = np.empty((len(self.habits), len(total)))
        variances = np.empty(fractions.shape)
        weights = np.repeat(self.weights[:, None], len(total), axis=1)
        # Rows that all lie on one side are likelier to be on the side of the denser neighbour.
        sloped = self.guesses[SLOPE][part]
        towards_first = sloped**2 / (sloped**2 + (1 - sloped) ** 2)
        for row, (centre, spread, _) in enumerate(self.habits):
            fraction = self.guesses[centre][part] if isinstance(centre, int) else centre
            soft = _softness(fraction) if row >= len(HABITS) else 1
            fractions[row] = fraction
            variances[row] = total * (spread**2 * soft * total + fraction * (1 - fraction)) + TINY
            if isinstance(centre, float):
                weights[row] *= 2 * (towards_first if centre > 0.5 else 1 - towards_first) + 1e-6
        return Mixture(weights, fractions, variances)


def habits_for(dimensions: int) -> tuple[Habit, ...]:
    if dimensions == 1:
        return HABITS
    # Far more of a plane than of a line is empty.
    emptier = (h if h.spread else h._replace(weight=EMPTIER * h.weight) for h in HABITS)
    return (*emptier, *CROSS_HABITS)


def guesses(totals: Array, step: Step, seen: Contrast, ordered: tuple[bool, ...]) -> list[Array]:
    """Guesses at every node's first fraction, none of which uses that node's own contrast."""
    even = np.broadcast_to(step.even, totals.shape)
    sloped = slope(totals, step, ordered)
    if totals.ndim == 1:
        return [sloped, even]
    total = totals[seen.where]
    precision, weighted = np.zeros((2, *totals.shape))
    fraction = seen.offset / (total + TINY) + seen.lean
    roughness = ROUGHNESS * _softness(np.clip(fraction, 0, 1))
    precision[seen.where] = total**2 / (seen.variance + roughness * total**2 + total / 4)
    weighted[seen.where] = precision[seen.where] * fraction
    others = tuple(axis for axis in range(totals.ndim) if axis != step.axis and ordered[axis])

    def in_slab(values: Array) -> Array:
        return np.asarray(values.sum(others, keepdims=True) - values)

    def beside(values: Array) -> Array:
        found = np.zeros(values.shape)
        for axis in others:
            line, sums = np.moveaxis(values, axis, 0), np.moveaxis(found, axis, 0)
            sums[1:] += line[:-1]
            sums[:-1] += line[1:]
        return found

    pooled = [
        np.clip(
            (pool(weighted) + PRIOR_PRECISION * sloped) / (pool(precision) + PRIOR_PRECISION), 0, 1
        )
        for pool in (in_slab, beside)
    ]
    return [sloped, even, *pooled]


def slope(totals: Array, step: Step, ordered: tuple[bool, ...]) -> Array:
    """Lean towards the denser neighbour, as a smooth density would; never wholly to one side."""
    even = step.even
    if not ordered[step.axis]:
        return np.broadcast_to(even, totals.shape)
    widths = np.add.reduceat(step.widths, step.first)
    density = totals / step.along(widths)
    places = np.arange(len(widths))
    before, after = (
        density.take(places + side, step.axis, mode="clip") + density / 10 + TINY
        for side in (-1, 1)
    )
    ratio = (before / after) ** 0.25  # exact for an exponential density, but for the tenth
    if len(widths) > 2:
        # A rise towards a bound steepens there: zeros and clamped values pile up on it.
        line = np.moveaxis(ratio, step.axis, 0)
        line[0] *= np.maximum(line[0], 1) ** 1.5
        line[-1] *= np.minimum(line[-1], 1) ** 1.5
    return np.asarray(even * ratio / (even * ratio + 1 - even))


def _softness(fractions: Array | float) -> Array:
    """Near 1 at a half, and small at 0 and 1: the edge of a stripe is sharp all along it."""
    return np.asarray(4 * fractions * (1 - fractions) + 0.03)


def fit(totals: Array, guessed: list[Array], seen: Contrast, above: Prior | None) -> Prior:
    """The level's prior, by EM from the weights of the level above."""
    habits = habits_for(totals.ndim)
    start = np.array([habit.weight for habit in habits])
    start /= start.sum()
    if above:
        start = INHERITED * above.weights + (1 - INHERITED) * start
    prior = Prior(habits, start, totals[seen.where], [guess[seen.where] for guess in guessed])
    sample = slice(None, None, len(prior.totals) // MOST_FITTED | 1)
    mixture, seen = prior.mixture(sample), seen.take(sample)
    misses = seen.offset + (seen.lean - mixture.fractions) * prior.totals[sample]
    likelihood = mixture.odds(misses, mixture.variances + seen.variance) / start[:, None]
    weights = start
    for _ in range(FIT_ROUNDS):
        claimed = weights * (likelihood @ (1 / (weights @ likelihood)))
        weights = (claimed + PRIOR_NODES * start) / (len(seen.offset) + PRIOR_NODES)
    return prior._replace(weights=weights)


def unseen_split(guessed: list[Array], prior: Prior) -> Array:
    """For nodes with nothing measured below: the fraction to expect."""
    shares = np.zeros(len(guessed))
    for (centre, _, _), weight in zip(prior.habits, prior.weights, strict=True):
        if isinstance(centre, int) and centre != EVEN:
            shares[centre] += weight * (SLAB_TRUST if centre == SLAB else 1)
    fraction = sum(share * guess for share, guess in zip(shares, guessed, strict=True) if share)
    return np.asarray(fraction / shares.sum())


def _likelihoods(misses: Array, variances: Array) -> Array:
    """Hyperbolic densities, each column up to a factor that keeps it from vanishing.

    They have the tails of Laplace noise, whose outliers a normal density would take for rows.
    """
    exponents = -np.sqrt(1 + 2.5 * misses**2 / variances)
    return np.asarray(np.exp(exponents - exponents.max(0)) / np.sqrt(variances))
