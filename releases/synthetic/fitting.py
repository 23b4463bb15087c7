"""What the graphical methods share: measuring marginals into a model whose size is capped."""

from fractions import Fraction

import numpy as np

from dprelease.predicate import Predicate
from dprelease.releases.synthetic.derived import Derivation, derivations
from dprelease.releases.synthetic.graphical.junction import model_cells
from dprelease.releases.synthetic.graphical.model import GraphicalModel, Marginal
from dprelease.releases.synthetic.graphical.network import Network, draw_cells
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.bins import table_of
from dprelease.releases.synthetic.trusted.domain import Floats, Scope

MOST_MODEL_CELLS = 2**18
"""In the junction tree's cliques, beyond one table for each column."""

_NAMED_SHARE = Fraction(2, 5)
_WORTH_SPENDING = Fraction(1, 20)
_RULE_CELLS = 2**14
_PROBES_PER_CELL = 8
_RULED_OUT = -30.0


class Fitting:
    """A model that starts from the survey, the impossible combinations and the named marginals."""

    def __init__(self, survey: Survey, hints: Hints) -> None:
        self.survey = survey
        self.domain = survey.domain
        self.meter = survey.spender.meter
        self.named = [tuple(sorted(map(survey.position, names))) for names in hints.marginals]
        self.target = None if hints.target is None else survey.position(hints.target)
        self.base_cells = model_cells(self.domain, [])
        self.model = GraphicalModel(self.domain, survey.total, self._priors(hints))
        for column, counts in enumerate(survey.counts):
            self.model.observe(
                Marginal(self.domain.finest([column]), counts, survey.variances[column])
            )
        self._measure_named()

    def measure(self, scope: Scope, share: Fraction) -> None:
        noisy = self.meter.noise(statistics.marginal(self.survey.rows, scope), share)
        self.model.observe(Marginal(scope, noisy.values.astype(float), noisy.variance))
        self.survey.spender.report()

    def fitted(self, wanted: Scope, part: float = 1) -> Scope | None:
        """`wanted`, coarsened until the model stays within `part` of its cap, if it ever does."""
        most = self.base_cells + part * MOST_MODEL_CELLS
        scope: Scope | None = wanted
        while scope and model_cells(self.domain, [*self.model.scopes, scope]) > most:
            scope = self.domain.coarser(scope)
        return scope

    def finish(self) -> Network:
        """The final fit. Budget that the cap left over goes on the same scopes again."""
        if self.meter.left > _WORTH_SPENDING:
            spender, scopes = self.survey.spender, self.model.scopes
            needs = [spender.need(self.domain.cells(scope)) for scope in scopes]
            for scope, share in zip(scopes, spender.divide(self.meter.left, needs), strict=True):
                self.measure(scope, share)
        return self.model.fit()

    def _measure_named(self) -> None:
        spender = self.survey.spender
        finest = [self.domain.finest(columns) for columns in self.named]
        needs = [spender.need(self.domain.cells(self.survey.common(c))) for c in self.named]
        shares = spender.divide(self.meter.left * _NAMED_SHARE, needs)
        for scope, share in zip(finest, shares, strict=True):
            cells = min(
                self.survey.total / spender.deviation(share), MOST_MODEL_CELLS / 4 / len(finest)
            )
            if found := self.fitted(self.domain.within(scope, cells)):
                self.measure(found, share)

    def _priors(self, hints: Hints) -> dict[Scope, Floats]:
        """Independent columns, less the cells that are ruled out, as far as the cap allows."""
        priors = {self.domain.finest([c]): np.log(n) for c, n in enumerate(self.survey.counts)}
        columns = [bins.scale.column for bins in self.survey.columns]
        # Drawn numbers only fall near the derived ones, so would all seem to disagree.
        labels = derivations([c for c in columns if c.type in ("category", "text")])
        rules: list[Predicate | Derivation] = [*hints.impossible, *labels]
        for rule in rules:
            finest = self.domain.finest(i for i, c in enumerate(columns) if c.name in rule.columns)
            scope = self.domain.within(finest, _RULE_CELLS)
            added = model_cells(self.domain, [*priors, scope]) - self.base_cells
            if scope and added <= MOST_MODEL_CELLS / 4:
                priors[scope] = priors.get(scope, 0) + self._ruled_out(rule, scope)
        return priors

    def _ruled_out(self, rule: Predicate | Derivation, scope: Scope) -> Floats:
        """Potentials that empty each cell in which every one of a few drawn rows is impossible."""
        random = self.meter.random
        codes = []
        for column, level in scope:
            groups = np.repeat(self.domain.projection(scope, ((column, level),)), _PROBES_PER_CELL)
            group_of, counts = self.domain.levels[column][level], self.survey.counts[column]
            codes.append(draw_cells(counts, group_of, groups, random.random(len(groups))))
        probes = table_of([self.survey.columns[c] for c, _ in scope], np.array(codes), random)
        broken = rule.mask(probes.columns, probes.nulls).reshape(-1, _PROBES_PER_CELL)
        return np.where(broken.all(axis=1), _RULED_OUT, 0.0)
