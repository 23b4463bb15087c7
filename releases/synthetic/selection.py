"""Choosing privately the marginal that the model gets most wrong."""

import itertools
from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np

from dprelease.releases.synthetic.fitting import Fitting, Model
from dprelease.releases.synthetic.graphical.pool import Pool
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.coded import CodedRows
from dprelease.releases.synthetic.trusted.domain import Floats, Scope, columns_of

Columns = tuple[int, ...]

_MOST_PAIRS = 1500
_MOST_WIDER = 80
_MOST_FRESH = 40
_WIDEST = 4
_LEAST_SAMPLE, _MOST_SAMPLE, _MOST_SAMPLED_VALUES = 256, 25_000, 1_000_000
_PENALTY = 0.6  # deviations a cell: below the mean |noise| of 0.8, as the fit removes some


class MarginalSelection:
    """Candidates scored by the L1 error of the model, less the error that measuring would leave.

    The model's marginals are read from a sample of it, which is public and works for any scope.
    """

    def __init__(
        self,
        fitting: Fitting,
        network: Model,
        scopes: Sequence[Scope],
        deviations: Floats | float,
        prices: Floats | float = 0,
    ) -> None:
        """Each would be measured with noise of its deviation, and must also repay its price."""
        self._fitting = fitting
        self._scopes = scopes
        self._open = np.arange(len(scopes))
        total = fitting.survey.total
        sample = sample_of(network, fitting.survey)
        size = sample.codes.shape[1]
        counts = [table * (total / size) for table in sample.counts(scopes)]
        self._guesses = statistics.Guesses.of(scopes, counts)
        # Noise does less harm in cells that the model holds to be nearly empty.
        guessed = self._guesses.counts.astype(float)
        sizes = np.array([len(table) for table in counts])
        noise = np.repeat(np.broadcast_to(deviations, len(sizes)), sizes)
        # A pool far smaller than the table errs by its own chance, which no measurement mends.
        chance = 1.3 * max(total / size - 2, 0) * isinstance(network, Pool) * guessed
        sampling = guessed * total / size / 2 + chance
        left = np.sqrt(np.minimum(noise, 1.5 * guessed + 3) ** 2 + sampling)
        penalties = _PENALTY * np.add.reduceat(left, np.cumsum(sizes) - sizes)
        self._penalties = (prices + penalties).astype(np.int64)
        self._weights = np.array([self._weight(set(columns_of(scope))) for scope in scopes])

    def __bool__(self) -> bool:
        return bool(len(self._open))

    def pick(self, share: Fraction) -> Scope:
        rows = self._fitting.survey.rows
        scores = statistics.misfits(rows, self._guesses, self._penalties, self._weights, self._open)
        return self._scopes[int(self._open[self._fitting.meter.select(scores, share)])]

    def keep(self, scopes: Iterable[Scope]) -> None:
        """Drop every other candidate."""
        kept = set(scopes)
        self._open = self._open[[self._scopes[index] in kept for index in self._open.tolist()]]

    def _weight(self, columns: set[int]) -> int:
        named = any(columns <= set(marginal) for marginal in self._fitting.named)
        return 3 if named or self._fitting.target in columns else 1


def sample_of(network: Model, survey: Survey) -> CodedRows:
    """Enough rows of the model to read its marginals from."""
    if isinstance(network, Pool):
        return CodedRows(survey.domain, network.codes)
    most = min(_MOST_SAMPLE, _MOST_SAMPLED_VALUES // len(survey.domain))
    size = int(np.clip(4 * survey.total, _LEAST_SAMPLE, most))
    return CodedRows(survey.domain, network.sample(size, survey.spender.meter.random))


def pairs(fitting: Fitting) -> list[Columns]:
    """Every pair of columns or, in a wide table, a random part and those with the target."""
    every = list(itertools.combinations(range(len(fitting.domain)), 2))
    some = _some(every, _MOST_PAIRS, fitting.meter.random)
    return sorted({*some, *(pair for pair in every if fitting.target in pair)})


def pairs_and_wider(fitting: Fitting) -> list[Columns]:
    """Pairs, the named marginals, some that add a column to one measured, and some at random."""
    measured = {columns_of(scope) for scope in fitting.model.scopes if 1 < len(scope) < _WIDEST}
    wider = {
        tuple(sorted({*columns, extra}))
        for columns in measured
        for extra in range(len(fitting.domain))
        if extra not in columns
    }
    random = fitting.meter.random
    with_target = [columns for columns in wider if fitting.target in columns]
    chosen = [*_some(wider, _MOST_WIDER, random), *_some(with_target, _MOST_WIDER, random)]
    for width in random.integers(3, _WIDEST + 1, size=_MOST_FRESH):
        chosen.append(tuple(sorted(random.permutation(len(fitting.domain))[:width].tolist())))
    return sorted({*pairs(fitting), *chosen, *fitting.named})


def _some(options: Iterable[Columns], most: int, random: np.random.Generator) -> list[Columns]:
    listed = sorted(options)
    return [listed[index] for index in random.permutation(len(listed))[:most]]
