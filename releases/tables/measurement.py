"""Marginals to measure, each for a share of the budget, and their measuring."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from dprelease.metering import Meter, Noisy, Records, Rows, Sensitivity
from dprelease.releases.tables import trusted
from dprelease.releases.tables.hierarchy import Array, Lattice, Marginal, covers, finest
from dprelease.releases.tables.strategy import Workload
from dprelease.schema.axes import Axis

_SHARE_STEPS = 10**9


@dataclass(frozen=True)
class Measurement:
    """Noise on every cell of a marginal. If it is `centred` first, only its residual is learnt."""

    marginal: Marginal
    share: Fraction
    centred: bool

    def widths(self, lattice: Lattice) -> list[Array]:
        return [step.widths for step in lattice.steps(self.marginal)]

    def scale(self, lattice: Lattice) -> int:
        """What the counts are multiplied by, to stay whole."""
        return math.prod(trusted.centring(w)[0] for w in self.widths(lattice) if self.centred)

    def sensitivity(self, lattice: Lattice) -> Sensitivity:
        """To one record."""
        if self.centred:
            return trusted.centred_sensitivity(self.widths(lattice))
        return Sensitivity(l1=1)


Strategy = Callable[[Workload], list[Measurement]]


def in_proportion(weights: Mapping[Marginal, float], *, centred: bool) -> list[Measurement]:
    """Measurements whose exact shares add up to 1."""
    total = sum(weights.values())
    steps = {key: math.ceil(weight / total * _SHARE_STEPS) for key, weight in weights.items()}
    whole = sum(steps.values())
    return [Measurement(key, Fraction(part, whole), centred) for key, part in steps.items()]


def measure(
    meter: Meter,
    rows: Rows,
    axes: Sequence[Axis],
    lattice: Lattice,
    measurements: Sequence[Measurement],
) -> list[Noisy]:
    by_marginal = {measurement.marginal: measurement for measurement in measurements}
    answers: dict[Marginal, Noisy] = {}
    budget = meter.left
    for marginal, counts in _counted(rows, axes, lattice, list(by_marginal)):
        measurement = by_marginal[marginal]
        if measurement.centred:
            residual = trusted.centred_counts(counts, measurement.widths(lattice))
            answers[marginal] = meter.noise(residual, budget * measurement.share)
        else:
            answers[marginal] = meter.noise(counts, budget * measurement.share)
        meter.progress(len(answers), 2 * len(measurements))
    return [answers[marginal] for marginal in by_marginal]


def _counted(
    rows: Rows, axes: Sequence[Axis], lattice: Lattice, marginals: list[Marginal]
) -> Iterator[tuple[Marginal, Records[Any]]]:
    """The rows are read once for each of the finest marginals, and the rest are their sums."""
    for source in finest(marginals):
        kept = lattice.shape(source)
        groups = [lattice.hierarchies[d].levels[source[d]] for d in kept]
        counts = {
            source: trusted.regrouped_counts(
                rows.sparse_weighted_counts([axes[d] for d in kept]), groups
            )
        }
        targets = [marginal for marginal in marginals if covers(source, marginal)]
        for child, step in lattice.route(source, targets):
            counts[step.parent] = trusted.sibling_sums(counts[child], step.before, step.widths)
        yield from ((marginal, counts[marginal]) for marginal in targets)
        marginals = [marginal for marginal in marginals if marginal not in counts]
