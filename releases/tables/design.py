"""A set of tables that has been checked against the schema: its errors, and how it is run."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dprelease.errors import InputError
from dprelease.mechanisms import Gaussian, Laplace
from dprelease.metering import Allowance, Meter, Rows
from dprelease.metering.survey import SurveyWeight
from dprelease.predicate import Predicate, impossible_rules
from dprelease.releases.common.confidence import CONFIDENCE, LAPLACE_REACH, NORMAL_REACH
from dprelease.releases.tables.clipping import non_negative
from dprelease.releases.tables.conditioning import Conditioned
from dprelease.releases.tables.constraints import combine
from dprelease.releases.tables.dimensions import Dimensions, relevant_rules
from dprelease.releases.tables.estimation import Estimator
from dprelease.releases.tables.hierarchy import Array, Counts, Marginal, finest
from dprelease.releases.tables.known import Known
from dprelease.releases.tables.layout import MOST_CELLS, Layout
from dprelease.releases.tables.measurement import Measurement, measure
from dprelease.releases.tables.methods import METHODS
from dprelease.releases.tables.rounding import whole_counts
from dprelease.releases.tables.strategy import choose_workload
from dprelease.releases.tables.tabulation import Tabulation, Totals
from dprelease.schema import Schema

_KNOWN_IMPORTANCE = 0.01  # of the least table's: parts of a known margin are measured, a little
_GRAIN = 0.075  # of a typical cell's margin of error: rounding does not chase smaller errors

Noise = Laplace | Gaussian


class Figures(NamedTuple):
    """One table, in the order in which it is published."""

    counts: Array
    estimated: Array  # the estimates, and their margins of error
    totals: list[Array]  # the same, for each of the layout's sets of totals
    possible: Array  # which cells can hold anybody


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Table {name}: {error}") from None


class Design:
    def __init__(
        self,
        schema: Schema,
        layouts: Sequence[Layout],
        known: Sequence[Known] = (),
        selection: Predicate = Predicate.ALWAYS,
    ) -> None:
        if (cells := sum(layout.size for layout in layouts)) > MOST_CELLS:
            raise InputError(
                f"These tables have {cells:,} cells, and one release takes at most "
                f"{MOST_CELLS:,}. The largest is {max(layouts, key=lambda t: t.size).name}."
            )
        self.layouts = layouts
        self._schema = schema
        self._weight = SurveyWeight.of(schema)
        self._rules = impossible_rules(schema)
        every: list[Layout | Known] = [*layouts, *known]
        axes = [axis for each in every for axis in each.axes]
        wheres = [each.where for each in every]
        used = [a.column for a in axes] + [schema.columns[n] for w in wheres for n in w.columns]
        rules = relevant_rules(schema, [*self._rules, ~selection], used)
        self._dimensions = dimensions = Dimensions(schema, axes, wheres + rules)
        self.tables = []
        for layout in layouts:
            with blaming(layout.name):
                self.tables.append(
                    dimensions.tabulation(layout.axes, layout.where, layout.spec.importance)
                )
        importance = _KNOWN_IMPORTANCE * min(table.importance for table in self.tables)
        self._known = [
            Totals(
                dimensions.tabulation(each.axes, each.where, importance),
                dimensions.order(each.axes)[each.cells],
                each.counts,
            )
            for each in known
        ]
        impossible = [*map(dimensions.grid, rules), *dimensions.implied_rules()]
        self._constraints = combine(impossible, self._known)
        self.workload = choose_workload([a.size for a in dimensions.axes], self.tables, self._known)
        self._lattice = self.workload.lattice
        self._measurements: dict[bool, list[Measurement]] = {}

    def measurements(self, gaussian: bool) -> list[Measurement]:
        if gaussian not in self._measurements:
            method = METHODS["gaussian" if gaussian else "laplace"]
            self._measurements[gaussian] = method.run(self.workload)
        return self._measurements[gaussian]

    def total_variance(self, allowance: Allowance) -> float:
        """The sum over cells, weighted by importance, as if the noise were continuous."""
        spreads = [n.scale**2 * (1 if allowance.gaussian else 2) for n in self._noises(allowance)]
        estimator = self._estimator(allowance.gaussian, spreads)
        return sum(table.importance * estimator.variances(table).sum() for table in self.tables)

    def margins(self, allowance: Allowance) -> list[Array]:
        """Every cell's margin of error, before any row is read."""
        spreads = [noise.variance for noise in self._noises(allowance)]
        model = Conditioned(self._estimator(allowance.gaussian, spreads), self._fixed)
        return self._margins(model, self.tables, allowance.gaussian)

    def run(self, meter: Meter, rows: Rows) -> tuple[list[Figures], bool]:
        """The figures of each table, and whether the margins of error are exact."""
        gaussian, lattice = meter.allowance.gaussian, self._lattice
        measurements = self.measurements(gaussian)
        answers = measure(
            meter, rows.without(self._rules), self._dimensions.axes, lattice, measurements
        )
        spreads = [answer.noise.variance for answer in answers]
        model = Conditioned(self._estimator(gaussian, spreads), self._fixed)
        estimates = model.estimates(
            [
                answer.values.astype(float) * (self._weight.step / each.scale(lattice))
                for answer, each in zip(answers, measurements, strict=True)
            ]
        )
        return self._figures(model, estimates, meter), model.is_exact

    def _figures(self, model: Conditioned, estimates: Counts, meter: Meter) -> list[Figures]:
        dimensions = self._dimensions
        groups = [  # each table, then its totals
            [
                (
                    dimensions.tabulation(layout.axes, layout.where, summed=summed),
                    dimensions.order([axis for axis in layout.axes if axis not in summed]),
                )
                for summed in ([], *layout.summed_in_totals)
            ]
            for layout in self.layouts
        ]
        every = [part for group in groups for part, _ in group]
        margins = iter(self._margins(model, every, meter.allowance.gaussian))
        estimated = [
            [
                np.array([self._summed(part, estimates), next(margins)])[:, order]
                for part, order in group
            ]
            for group in groups
        ]
        # The grain follows the typical cell, or the typical cell of a table that matters more.
        least = min(table.importance for table in self.tables)
        own = [cells[1] for cells, *_ in estimated]
        favoured = [m for m, t in zip(own, self.tables, strict=True) if t.importance > least]
        typical = min(float(np.median(each)) for each in [np.concatenate(own), *favoured])
        counts = self._whole(estimates, _GRAIN * typical, meter)
        figures = []
        for ((table, order), *_), (cells, *totals) in zip(groups, estimated, strict=True):
            possible = (self._summed(table, self._allowed) > 0)[order]
            count = np.rint(self._summed(table, counts)).astype(np.int64)[order]
            figures.append(Figures(count, cells * possible, totals, possible))
        return figures

    def _whole(self, estimates: Counts, grain: float, meter: Meter) -> Counts:
        rounded = {marginal: np.rint(counts) for marginal, counts in estimates.items()}
        if self._is_valid(rounded):  # as where there is next to no noise
            return rounded
        tabulations = [*self.tables, *(totals.tabulation for totals in self._known)]
        fitted = [each.marginal(self._lattice) for each in tabulations]
        fitted += [marginal for marginal in estimates if np.count_nonzero(marginal) == 1]
        targets = non_negative(self._lattice, estimates, self._allowed, fitted, self._known)
        return whole_counts(
            self._lattice,
            targets,
            list(dict.fromkeys(fitted)),
            self._constraints,
            grain,
            meter.random,
            lambda done: meter.progress(1 + done, 2),
        )

    def _is_valid(self, counts: Counts) -> bool:
        return all(
            (values >= 0).all()
            and not values[~self._allowed[marginal]].any()
            and all(
                (s.sum(values) == counts[s.parent]).all() for s in self._lattice.steps(marginal)
            )
            for marginal, values in counts.items()
        ) and all(
            (self._summed(totals.tabulation, counts)[totals.cells] == totals.counts).all()
            for totals in self._known
        )

    def _summed(self, table: Tabulation, counts: Counts) -> Array:
        top = table.marginal(self._lattice)
        return np.asarray(table.matrix(self._lattice.examples(top)) @ counts[top])

    @cached_property
    def _allowed(self) -> dict[Marginal, Array]:
        groups = self._lattice.groups
        return {m: self._constraints.allowed(groups(m)) for m in self.workload.marginals}

    @cached_property
    def _fixed(self) -> list[Totals]:
        """The known cells, and the impossible ones, including those that a `where` hides."""
        lattice, fixed = self._lattice, list(self._known)
        for top in finest(table.marginal(lattice) for table in self.tables):
            if len(empty := np.flatnonzero(~self._allowed[top])):
                whole = Tabulation(lattice.shape(top), [lattice.groups(top)])
                fixed.append(Totals(whole, empty, np.zeros(len(empty))))
        return fixed

    def _noises(self, allowance: Allowance) -> list[Noise]:
        records = self._schema.max_rows * self._weight.most_steps
        return [
            allowance.noise(each.sensitivity(self._lattice).times(records), each.share)
            for each in self.measurements(allowance.gaussian)
        ]

    def _estimator(self, gaussian: bool, spreads: Sequence[float]) -> Estimator:
        """`spreads` are the variances of the noise, in the whole numbers that it is added to."""
        measurements = self.measurements(gaussian)
        variances = [
            max(spread, 1e-14) * (self._weight.step / each.scale(self._lattice)) ** 2
            for spread, each in zip(spreads, measurements, strict=True)
        ]
        return Estimator(self.workload, measurements, variances)

    def _margins(
        self, model: Conditioned, tables: Sequence[Tabulation], gaussian: bool
    ) -> list[Array]:
        """A multiple of the standard error, and half a step, since the noise is whole numbers.

        A weighted sum of Laplace noises has tails no heavier, at this confidence, than one alone.
        Chebyshev's bound is the narrower where the noise is nearly always 0.
        """
        miss = 1 - CONFIDENCE
        multiple = NORMAL_REACH if gaussian else LAPLACE_REACH
        margins = []
        for table, variances in zip(tables, model.variances(tables), strict=True):
            errors = np.sqrt(variances)
            scale = self._lattice.size(table.marginal(self._lattice)) if gaussian else 1
            half_step = self._weight.step / scale / 2
            margins.append(np.minimum(multiple * errors + half_step, errors / math.sqrt(miss)))
        return margins
