"""Finding a link's relations: select the one that a trial assignment gets most wrong, measure it.

Most relations between a parent and its child are a trend, which one contrast shows with a fraction
of the noise of a table. So contrasts are candidates beside tables of several sizes.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from dprelease.metering import Meter, Records, Sensitivity
from dprelease.releases.synthetic.linked.assignment import Assignment, Goal, Term
from dprelease.releases.synthetic.linked.link import Link
from dprelease.releases.synthetic.linked.shrinkage import emptied, shrunk
from dprelease.releases.synthetic.linked.views import CONTRAST, IDENTITY, STEPS, View, views_of
from dprelease.releases.synthetic.trusted import links
from dprelease.releases.synthetic.trusted.coded import Countable
from dprelease.releases.synthetic.trusted.domain import Floats

_MOST_PAIRS = 400
_MOST_ROUNDS = 24
_SWEEPS = range(3, 30)
# The rest are shares of all rows.
_SCREENING_NOISE = 0.015, 0.025  # as little as is worth paying for, and as much as is of use
_SELECTION_NOISE = 0.015  # a choice among hundreds then tells misfits of about 0.08 from none
_HISTOGRAM_ERROR = 0.02  # of a made-up column's own partition, which no assignment can mend
_CONTRAST_NOISE = 0.025
_USUAL_SHARE = Fraction(1, 5)


class LinkFitting:
    """Fills in `link`, and spends all of `meter`. There are about `total` of the `real` rows."""

    def __init__(
        self,
        meter: Meter,
        real: Records[Countable],
        total: float,
        link: Link,
        trial: Assignment,
        *,
        siblings: bool,
    ) -> None:
        self._meter, self._real, self._link, self._trial = meter, real, link, trial
        self._scale = total * STEPS**2
        self._goals: list[Goal] = []
        self._measured: set[Term] = set()
        self._open = self._candidates(siblings)

    def run(self, sizes: Sequence[int]) -> None:
        """The relations of the features `sizes` are measured without being chosen."""
        self._screen()
        self._measure_usual(sizes)
        share = self._meter.left / max(1, self._rounds())
        selecting = share / (2 if self._selection_noise(share / 4) > 0.004 else 4)
        for _ in range(_MOST_ROUNDS):
            if not self._open or self._meter.left < selecting * Fraction(5, 4):
                break
            chosen = self._select(selecting, share - selecting)
            # A contrast needs less than a table. What would pay for no further round is spent now.
            measuring = share - selecting
            if chosen.cells == 1 and self._deviation(measuring / 2) < _CONTRAST_NOISE:
                measuring /= 2
            last = self._meter.left < measuring + selecting * Fraction(5, 4)
            self._measure([chosen], self._meter.left if last else measuring)
        self._link.targets = {goal.term: goal.target for goal in self._goals}
        pairs = {term.pair for term in self._link.targets}
        self._link.potentials = {p: held for p, held in self._link.potentials.items() if p in pairs}

    def _candidates(self, siblings: bool) -> list[Term]:
        features, own = self._link.features, self._link.own
        anchored = {anchor.end for anchor in self._link.anchors}  # no swap would move them
        views = [
            []
            if feature.name in anchored
            else views_of(number, feature, self._trial.shares(number, feature.size))
            for number, feature in enumerate(features)
        ]
        width = len(features)
        pairs = list(itertools.product(range(own), range(own, width)))
        if siblings:
            views += [
                [dataclasses.replace(view, feature=view.feature + width - own) for view in each]
                for each in views[own:]
            ]
            both = itertools.combinations_with_replacement(range(own, width), 2)
            pairs += [(first, second + width - own) for first, second in both]
        chance = self._meter.random.random(len(pairs))
        itself = [first >= own and second - first == width - own for first, second in pairs]
        kept = np.sort(np.argsort(chance - itself)[:_MOST_PAIRS])
        return [
            term
            for place in kept
            for term in _terms(views[pairs[place][0]], views[pairs[place][1]], itself[place])
        ]

    def _screen(self) -> None:
        """Where contrasts are few, measuring them all costs less than choosing among them."""
        contrasts = [term for term in self._open if term.cells == 1]
        least, most = _SCREENING_NOISE
        for tenths in range(1, 8) if contrasts else ():
            share = self._meter.left * Fraction(tenths, 10)
            noise = self._deviation(share, len(contrasts))
            if noise <= (most if tenths == 7 else least):
                self._measure(contrasts, share)
                return

    def _measure_usual(self, sizes: Sequence[int]) -> None:
        """Whether siblings are alike in each column, and how each column goes with the sizes."""
        usual = {}  # the last of a pair's candidates is its finest
        for term in self._open:
            first, second = self._feature(term.first), self._feature(term.second)
            if first is second:
                wanted = term.cells == 1 and not (term.diagonal and first.ordered)
            else:
                trend = term.pair[0] in sizes and term.first.level == CONTRAST
                wanted = trend and term.second.level <= (CONTRAST if second.ordered else 2)
            if wanted:
                usual[term.pair] = term
        if terms := [term for term in usual.values() if term not in self._measured]:
            share = self._meter.left * _USUAL_SHARE
            if self._deviation(share, len(terms)) <= 2 * _CONTRAST_NOISE:
                self._measure(terms, share)

    def _rounds(self) -> int:
        """Past a few, more rounds pay only while each stands further above its noise."""
        most = min(_MOST_ROUNDS, 2 + 2 * len({term.pair for term in self._open}))
        for rounds in range(1, most):
            noise = self._selection_noise(self._meter.left / (rounds + 1) / 2)
            if noise > _SELECTION_NOISE * min(1, 8 / rounds):
                return rounds
        return most

    def _select(self, share: Fraction, measuring: Fraction) -> Term:
        sampling = 1 / math.sqrt(len(self._trial.rows))
        deviation = self._deviation(measuring)
        penalties = np.array(
            [
                0.5 * term.cells * deviation * (0.75 if self._is_symmetric(term) else 1)
                + 0.7 * math.sqrt(term.cells) * sampling
                + _HISTOGRAM_ERROR * term.partitions
                for term in self._open
            ]
        )
        useful = np.flatnonzero(penalties <= max(1, penalties.min()))
        terms = [self._open[place] for place in useful]
        guesses = np.concatenate([guess.ravel() for guess in self._guesses(terms)])
        whole = [
            np.rint(part * self._scale).astype(np.int64) for part in (guesses, penalties[useful])
        ]
        scores = links.term_misfits(self._real, _described(terms), *whole)
        return terms[self._meter.select(scores, share)]

    def _measure(self, terms: Sequence[Term], share: Fraction) -> None:
        noisy = self._meter.noise(links.term_values(self._real, _described(terms)), share)
        variance = noisy.variance / self._scale**2
        ends = np.cumsum([term.cells for term in terms])[:-1]
        measured = np.split(noisy.values.astype(float) / self._scale, ends)
        for term, found, guess in zip(terms, measured, self._guesses(terms), strict=True):
            found, spread = found.reshape(guess.shape), variance
            if self._is_symmetric(term):
                found, guess, spread = (found + found.T) / 2, (guess + guess.T) / 2, variance * 0.6
            # Of many contrasts, those within their noise are left to follow from the others.
            if len(terms) == 1 or np.sum((found - guess) ** 2) > (term.cells + 1) * spread:
                first, second = (self._feature(view).ordered for view in (term.first, term.second))
                target = guess + shrunk(found - guess, spread, (first, second))
                if term.partitions == 2:
                    target = emptied(target, found, spread)
                self._goals = [goal for goal in self._goals if not term.covers(goal.term)]
                self._goals.append(Goal(term, target))
        self._measured.update(terms)
        if len(terms) == 1:
            self._open = [term for term in self._open if not terms[0].covers(term)]
        self._trial.pursue(self._goals, self._link.potentials, _SWEEPS, self._meter.random)
        self._meter.progress(0, 1)

    def _feature(self, view: View) -> links.Feature:
        features, number = self._link.features, view.feature
        return features[
            number if number < len(features) else number - len(features) + self._link.own
        ]

    def _is_symmetric(self, term: Term) -> bool:
        itself = self._feature(term.first) is self._feature(term.second)
        return itself and term.partitions == 2

    def _guesses(self, terms: Sequence[Term]) -> list[Floats]:
        pairs = sorted({term.pair for term in terms})
        tables = self._trial.tables(pairs, self._meter.random).sum(axis=1)
        by_pair = dict(zip(pairs, tables, strict=True))
        return [term.of(by_pair[term.pair]) for term in terms]

    def _deviation(self, share: Fraction, terms: int = 1) -> float:
        each = Sensitivity(l1=terms, l2_squared=terms).times(STEPS**2 * self._link.max_rows)
        return math.sqrt(self._meter.allowance.noise(each, share).variance) / self._scale

    def _selection_noise(self, share: Fraction) -> float:
        epsilon = self._meter.allowance.selector(Fraction(1), False, share).epsilon
        return 2 * STEPS**2 * self._link.max_rows / float(epsilon) / self._scale


def _terms(first: Sequence[View], second: Sequence[View], itself: bool) -> Iterator[Term]:
    """A contrast beside anything, partitions of like fineness, and whether two siblings agree."""
    finest = [max((view.level for view in views), default=0) for views in (first, second)]
    for one, other in itertools.product(first, second):
        levels = one.level, other.level
        if IDENTITY in levels:
            wanted = itself and one.level == other.level
        else:
            alike = levels == tuple(min(max(levels), most) for most in finest)
            wanted = alike or CONTRAST in levels
        if wanted:
            yield Term(one, other)


def _described(terms: Sequence[Term]) -> links.Terms:
    numbers: dict[View, int] = {}
    rows = [
        [*(numbers.setdefault(view, len(numbers)) for view in (t.first, t.second)), t.diagonal]
        for t in terms
    ]
    features = np.array([view.feature for view in numbers])
    return links.Terms([view.scores for view in numbers], features, np.array(rows, dtype=np.int64))
