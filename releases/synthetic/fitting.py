"""What the graphical methods share: measuring marginals into a model."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dprelease.metering.meter import Noisy
from dprelease.predicate import Predicate
from dprelease.releases.synthetic.derived import Derivation, derivations
from dprelease.releases.synthetic.drawing import table_of
from dprelease.releases.synthetic.graphical.junction import model_cells
from dprelease.releases.synthetic.graphical.model import GraphicalModel, Marginal
from dprelease.releases.synthetic.graphical.network import Conditional, Network, draw_cells
from dprelease.releases.synthetic.graphical.particles import ParticleModel
from dprelease.releases.synthetic.graphical.pool import Pool
from dprelease.releases.synthetic.hints import Hints
from dprelease.releases.synthetic.survey import Survey
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.domain import Scope, columns_of

Model = Network | Pool

MOST_MODEL_CELLS = 2**18
"""In the junction tree's cliques, beyond one table for each column."""

_MOST_EXACT_CELLS = 2**16  # in the tree of a model that could do without one
_NAMED_SHARE = Fraction(2, 5)
_WORTH_SPENDING = Fraction(1, 20)
_RULE_CELLS = 2**14
_MOST_RULE_CELLS = 2**16  # a rule over many columns is kept only by drawing again
_PROBES_PER_CELL = 8


class Fitting:
    """A model that starts from the survey, the impossible combinations and the named marginals.

    If it is `capped`, it stays a junction tree, and marginals are coarsened to fit in that.
    """

    def __init__(self, survey: Survey, hints: Hints, *, capped: bool = True) -> None:
        self.capped = capped
        self._followers: dict[int, Conditional] = {}
        self.survey = survey
        self.domain = survey.domain
        self.meter = survey.spender.meter
        self.named = [survey.positions(names) for names in hints.marginals]
        self.target = None if hints.target is None else survey.position(hints.target)
        self.base_cells = model_cells(self.domain, [])
        self.model: GraphicalModel | ParticleModel
        priors = {self.domain.finest([c]): np.log(n) for c, n in enumerate(survey.counts)}
        self.model = GraphicalModel(self.domain, survey.total, priors)
        for column, counts in enumerate(survey.counts):
            self.model.observe(
                Marginal(self.domain.finest([column]), counts, survey.variances[column])
            )
        self._keep_rules(hints)
        self._measure_named()

    def measure(self, scope: Scope, share: Fraction) -> None:
        self.observe(scope, self.meter.noise(statistics.marginal(self.survey.rows, scope), share))

    def observe(self, scope: Scope, noisy: Noisy) -> None:
        self._make_room(scope)
        self.model.observe(Marginal(scope, noisy.values.astype(float), noisy.variance))
        self.survey.spender.report()

    def rule_out(self, scope: Scope, cells: NDArray[np.bool_]) -> None:
        self._make_room(scope)
        self.model.rule_out(scope, cells)

    def follow(self, step: Conditional, column: int) -> None:
        """Draw `column` last, by `step`, and leave it out of all that is measured from now on."""
        self._followers[column] = step

    def may_follow(self, column: int) -> bool:
        """Whether nothing rests on the column yet."""
        scopes = [*self.model.scopes, *(step.scope for step in self._followers.values())]
        return column != self.target and not any(column in dict(s) for s in scopes if len(s) > 1)

    def free(self, scope: Scope) -> bool:
        """Whether the model itself draws all the columns of `scope`."""
        return self._followers.keys().isdisjoint(columns_of(scope))

    def _make_room(self, scope: Scope) -> None:
        """An uncapped model leaves its junction tree once `scope` would make that large."""
        if self.capped or not isinstance(self.model, GraphicalModel):
            return
        cells = model_cells(self.domain, [*self.model.scopes, scope]) - self.base_cells
        if cells > _MOST_EXACT_CELLS:
            self.model = ParticleModel(self.model, self.meter.random)

    def fitted(self, wanted: Scope, part: float = 1) -> Scope | None:
        """`wanted`, coarsened until the model stays within `part` of its cap, if it ever does."""
        if not self.capped:
            return wanted
        most = self.base_cells + part * MOST_MODEL_CELLS
        scope: Scope | None = wanted
        while scope and model_cells(self.domain, [*self.model.scopes, scope]) > most:
            scope = self.domain.coarser(scope)
        return scope

    def finish(self) -> Model:
        """The final fit. Budget that the cap left over goes on the same scopes again."""
        if self.meter.left > _WORTH_SPENDING:
            spender, scopes = self.survey.spender, self.model.scopes
            needs = [spender.need(self.domain.cells(scope)) for scope in scopes]
            for scope, share in zip(scopes, spender.divide(self.meter.left, needs), strict=True):
                self.measure(scope, share)
        steps = []
        for column, step in self._followers.items():
            steps += [step, self.survey.refinement(column, dict(step.scope)[column])]
        return self.model.fit().then(steps)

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

    def _keep_rules(self, hints: Hints) -> None:
        """Empty the cells that are known to be impossible, as far as the cap allows."""
        columns = [bins.scale.column for bins in self.survey.columns]
        # Drawn numbers only fall near the derived ones, so would all seem to disagree.
        labels = derivations([c for c in columns if c.type in ("category", "text")])
        rules: list[Predicate | Derivation] = [*hints.impossible, *labels]
        for rule in rules:
            finest = self.domain.finest(self.survey.parts(rule.columns))
            scope = self.domain.within(finest, _RULE_CELLS)
            small = scope and self.domain.cells(scope) <= _MOST_RULE_CELLS
            if small and self.fitted(scope, 1 / 4) == scope:
                self.rule_out(scope, self._broken(rule, scope))

    def _broken(self, rule: Predicate | Derivation, scope: Scope) -> NDArray[np.bool_]:
        """The cells in which every one of a few drawn rows is impossible."""
        random = self.meter.random
        codes = []
        for column, level in scope:
            groups = np.repeat(self.domain.projection(scope, ((column, level),)), _PROBES_PER_CELL)
            group_of, counts = self.domain.levels[column][level], self.survey.counts[column]
            codes.append(draw_cells(counts, group_of, groups, random.random(len(groups))))
        probes = table_of([self.survey.columns[c] for c, _ in scope], np.array(codes), random)
        broken = rule.mask(probes.columns, probes.nulls).reshape(-1, _PROBES_PER_CELL)
        return np.asarray(broken.all(axis=1))
