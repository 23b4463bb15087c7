"""Measure the number of edges and the degrees, under edge or node privacy, and remove the noise."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.optimize import isotonic_regression

from dprelease.metering import Meter, Noisy
from dprelease.releases.graph.network import Network
from dprelease.releases.graph.trusted import measures
from dprelease.releases.graph.trusted.structure import Floats, Ints, at_least, pairs_among
from dprelease.releases.graph.wiring import round_randomly

MAX_EDGES = 10_000_000

_CAP_SHARE = Fraction(3, 10)


@dataclass(frozen=True)
class Profile:
    """A noisy `degree_profile`, or a `capped_profile`, which has no second part."""

    noisy: Noisy
    split: int
    nodes: int

    def sequence(self) -> Ints:
        """The degrees in falling order: the least-squares fit to both parts."""
        counts, excess = self._parts()
        fitted_counts = _sloping(counts, self.noisy.variance).clip(0, self.nodes)
        fitted_excess = falling(excess).clip(0, self.nodes - 1 - self.split)
        # Only nodes that reach the split can exceed it. Find the number that suits both parts.
        gains = np.cumsum(np.append(0, excess**2 - (excess - fitted_excess) ** 2))
        sizes = np.arange(len(gains))
        rising = fitted_counts[::-1]
        lifted = np.searchsorted(rising, sizes)
        sums, squares = (np.append(0, np.cumsum(rising**power))[lifted] for power in (1, 2))
        losses = lifted * sizes**2.0 - 2 * sizes * sums + squares
        hubs = int(np.argmax(gains - losses))
        return self._joined(np.maximum(fitted_counts, hubs), fitted_excess[:hubs])

    def envelope(self, confidence: float) -> tuple[Ints, Ints]:
        """Two sequences that, with this confidence, hold every sorted degree between them."""
        slack = self.noisy.noise.error_bound(1 - (1 - confidence) / max(self.noisy.values.size, 1))
        lows = [np.maximum.accumulate(part[::-1] - slack)[::-1] for part in self._parts()]
        highs = [np.minimum.accumulate(part + slack) for part in self._parts()]
        return self._joined(*lows), self._joined(*highs)

    def _parts(self) -> tuple[Floats, Floats]:
        values = self.noisy.values.astype(np.float64)
        return values[: self.split], values[self.split :]

    def _joined(self, counts: Floats, excess: Floats) -> Ints:
        degrees = at_least(np.rint(counts.clip(0, self.nodes)).astype(np.int64), self.nodes)
        extra = np.rint(excess.clip(0, self.nodes - 1 - self.split)).astype(np.int64)
        degrees[: len(extra)] += extra * (degrees[: len(extra)] == self.split)
        return degrees


def measure_edges(meter: Meter, network: Network, share: Fraction) -> tuple[Noisy, int | None]:
    """The noisy number of edges and, under node privacy, the cap on degrees that it is under."""
    if not network.by_node:
        return meter.noise(measures.edge_count(network.records), share), None
    cap, share = _choose_cap(meter, network, share, price_of_width=0)
    if network.max_degree is None:
        # Guarding against overshoot prices a cap far above the noise that it brings to one count.
        cap = min(2 * cap, network.nodes - 1)
    return meter.noise(measures.capped_edge_count(network.records, network.nodes, cap), share), cap


def measure_profile(meter: Meter, network: Network, share: Fraction) -> Profile:
    """Counts of nodes suit the many small degrees, and sorted degrees suit the few large ones."""
    records, nodes = network.records, network.nodes
    if not network.by_node:
        split = min(math.isqrt(nodes), nodes - 1)
        return Profile(
            meter.noise(measures.degree_profile(records, nodes, split), share), split, nodes
        )
    cap, share = _choose_cap(meter, network, share, price_of_width=0.25)
    return Profile(meter.noise(measures.capped_profile(records, nodes, cap), share), cap, nodes)


def measure_size(meter: Meter, network: Network) -> tuple[int, int]:
    """The number of edges, from a small share, and the most that a synthetic graph should get.

    Sums of many noisy figures can be huge at small epsilon. This ceiling keeps the work in bounds.
    """
    share = network.share_for(meter, 10 / network.nodes, 0.01, 0.1)
    noisy, _ = measure_edges(meter, network, share)
    most = min(pairs_among(network.nodes), MAX_EDGES)
    count = int(noisy.values[0])
    return min(max(count, 0), most), min(max(count + round(noisy.variance**0.5), 0), most)


def measure_sequence(meter: Meter, network: Network, share: Fraction, ceiling: int) -> Ints:
    """Sorted degrees for a synthetic graph of at most about `ceiling` edges."""
    sequence = measure_profile(meter, network, share).sequence()
    shrink = min(1, 2 * ceiling / max(int(sequence.sum()), 1))
    return np.sort(round_randomly(sequence * shrink, meter.random))[::-1]


def assign_degrees(meter: Meter, network: Network, share: Fraction, sequence: Ints) -> Ints:
    """Hand out sorted degrees in the order of the nodes' noisy degrees.

    Each node keeps about its own degree, while the distribution is free of the nodes' noise.
    """
    noisy = meter.noise(measures.node_degrees(network.records, network.nodes), share)
    degrees = np.empty_like(sequence)
    degrees[falling_order(noisy.values.astype(np.float64), meter.random)] = sequence
    return degrees


def falling_order(values: Ints | Floats, random: np.random.Generator) -> Ints:
    """Positions from the largest value to the smallest, with ties in random order."""
    return np.lexsort((random.random(len(values)), -values))


def falling(values: Floats) -> Floats:
    """The nearest sequence that never rises."""
    return np.asarray(isotonic_regression(values, increasing=False).x) if len(values) else values


def _sloping(values: Floats, variance: float) -> Floats:
    """`falling`, with each flat step tilted towards its neighbours by up to two standard errors.

    Left flat, the steps would crowd the nodes onto a few degrees.
    """
    fit = isotonic_regression(values, increasing=False)
    starts, lengths = fit.blocks[:-1], np.diff(fit.blocks)
    line = np.interp(np.arange(len(values)), starts + (lengths - 1) / 2, fit.x[starts])
    room = 2 * np.sqrt(variance / np.repeat(lengths, lengths)) * (fit.x > 0)
    return falling(line.clip(fit.x - room, fit.x + room))


def _choose_cap(
    meter: Meter, network: Network, share: Fraction, *, price_of_width: float
) -> tuple[int, Fraction]:
    """A cap on degrees that weighs lost edges against noise, and the part of `share` that is left.

    Every cap is priced by its noise. A histogram also pays for its width, since one
    noisy entry misplaces as many nodes as the noise is large.
    """
    largest = network.nodes - 1
    if network.max_degree is not None:
        return min(network.max_degree, largest), share
    caps = sorted({min(2**power, largest) for power in range(largest.bit_length() + 1)})
    choosing, rest = share * _CAP_SHARE, share * (1 - _CAP_SHARE)
    # This makes the odds of choosing a needlessly high cap fall as fast as its noise grows.
    caution = 2 / network.strength(meter, choosing)
    per_square = price_of_width / network.strength(meter, rest)
    prices = [
        math.ceil(cap * (caution * math.log(4 * cap) + cap * per_square)) + place
        for place, cap in enumerate(caps)
    ]
    scores = measures.cap_scores(network.records, network.nodes, caps, prices)
    return caps[meter.select(scores, choosing)], rest
