"""A query's answers with no noise and no bounds. PRIVATE: for evaluation, never for a release."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dprelease.dataset import Dataset
from dprelease.engines.sql import Query
from dprelease.engines.stored import Layout
from dprelease.metering import Keyed
from dprelease.metering.unit_totals import UnitLimits
from dprelease.releases.queries import output
from dprelease.releases.queries.estimates import Estimate
from dprelease.releases.queries.groups import Grouping
from dprelease.releases.queries.statement import Statement
from dprelease.sql import local
from dprelease.sql.aggregates import PAIRED, Aggregate
from dprelease.sql.results import Measurement
from dprelease.sql.running import Writer
from dprelease.sql.tables import Table, as_held
from dprelease.sql.terms import Term, call, whole
from dprelease.sql.values import case, is_known

Array = np.ndarray


class ExactAnswers:
    """`table` is the result. `rows_kept` of the `rows` are within the query's own limits."""

    def __init__(
        self, statement: Statement, data: Dataset, limits: UnitLimits, cut: int | None
    ) -> None:
        self._statement, self._limits = statement, limits
        self.real_groups: int | None = None
        self.rows = self.rows_kept = 0.0
        found: dict[Measurement, pa.Table] = {}

        def earlier(table: Table) -> pa.Table:
            rows = table.result.run(found.__getitem__).select(range(len(table.fields)))
            return as_held(rows, [field.kind for field in table.fields])

        engine = (
            data.scope.engine(data.snapshot, statement.where)
            if cut
            else data.scope.source(data.snapshot)
        )
        with engine.session() as self._session:
            where = statement.where
            condition = (
                Query(Layout(engine.schema), engine.dialect).condition(where)
                if where.text
                else None
            )
            self._write = Writer(
                self._session,
                cut=bool(cut),
                degree=statement.degree,
                condition=condition,
                noisy_rows=earlier,
            )
            for measurement in statement.measurements:
                found[measurement] = self._measured(measurement)
        self.table = output.tabulate(statement.result, statement.result.run(found.__getitem__))

    def _measured(self, measurement: Measurement) -> pa.Table:
        grouping = Grouping(measurement.keys, self._statement.facts(measurement))
        keys = None
        if grouping.unlisted:
            rows = self._weights(measurement, [measurement.keys[at] for at in grouping.unlisted])
            keys = Keyed(
                [np.array(c.to_pylist(), dtype=object) for c in rows.columns[:-1]],
                rows["w"].to_numpy(),
            )
            self.real_groups = len(rows) * grouping.size
        groups = grouping.groups(keys)[0]
        if self._limits:
            self._count_kept(measurement, groups)
        tallies = [self._by_group(measurement, groups, _tallied(a)) for a in measurement.aggregates]

        def estimates(merged: Array, size: int) -> list[Estimate]:
            with np.errstate(all="ignore"):  # an empty group has no mean
                found = [
                    _aggregate(a, merged[g], values, w, size)
                    for a, (g, values, w) in zip(measurement.aggregates, tallies, strict=True)
                ]
            return [Estimate(value, value, value) for value in found]

        return output.noisy_table(measurement, groups, estimates)

    def _weights(
        self, measurement: Measurement, terms: list[Term], distinct: bool = False
    ) -> pa.Table:
        """The weight `w` of the rows with each combination of values."""
        step = measurement.rows.step
        items = [f"{self._write(term)} AS k{at}" for at, term in enumerate(terms or [whole(0)])]
        by = ", ".join(f"k{at}" for at in range(len(items)))
        weights = [step.survey_weight] + [step.weight] * (not distinct)
        weight = " * ".join(["CAST(1 AS DOUBLE)", *map(self._write, filter(None, weights))])
        rows = f"SELECT {', '.join(items)}, {weight} AS w FROM {self._write(step.sql)}"
        return self._session.fetch(
            f"SELECT {by}, COALESCE({'MAX' if distinct else 'SUM'}(w), 0) AS w "
            f"FROM ({rows}) GROUP BY {by}"
        )

    def _by_group(
        self, measurement: Measurement, groups: pa.Table, tallied: tuple[list[Term], bool]
    ) -> tuple[Array, list[Any], Array]:
        """For each combination of known values: its group, those values, and its weight."""
        (terms, distinct), count = tallied, len(measurement.keys)
        own = self._weights(measurement, [*measurement.keys, *terms], distinct)
        tests = [f"own.k{at} IS NOT DISTINCT FROM listed.k{at}" for at in range(count)]
        tests += [f"own.k{count + at} IS NOT NULL" for at in range(len(terms))]
        listed = groups.append_column("g", pa.array(np.arange(len(groups))))
        rows = local.run(
            f"SELECT own.*, g FROM own, listed WHERE {' AND '.join(tests) or 'TRUE'}",
            {"own": own, "listed": listed},
        )
        return (
            rows["g"].to_numpy(),
            [rows[count + at].to_numpy() for at in range(len(terms))],
            rows["w"].to_numpy(),
        )

    def _count_kept(self, measurement: Measurement, groups: pa.Table) -> None:
        """On average over the groups that a unit may keep."""
        unit: Any = measurement.rows.step.unit
        _, (units,), weights = self._by_group(measurement, groups, ([unit], False))
        limits = self._limits
        held = pd.Series(np.minimum(weights, limits.rows_per_group or np.inf)).groupby(units)
        kept = held.sum() * np.minimum(1, (limits.groups or np.inf) / held.size())
        self.rows += weights.sum()
        self.rows_kept += np.minimum(kept, limits.rows or np.inf).sum()


def _tallied(aggregate: Aggregate) -> tuple[list[Term], bool]:
    if aggregate.kind == "count":
        return [case([(is_known(term), whole(1))]) for term in aggregate.args], False
    if aggregate.kind == "distinct":
        return list(aggregate.args), True
    return [call("to float", "float", term) for term in aggregate.args], False


def _aggregate(
    aggregate: Aggregate, group: Array, values: list[Array], weights: Array, size: int
) -> Array:
    kind = aggregate.kind

    def total(each: Any) -> Array:
        return np.bincount(group, weights * each, size).astype(float)

    count = total(1)
    if kind in ("count", "distinct"):
        return count
    if kind in ("sum", "avg"):
        return np.asarray(total(values[0]) / (count if kind == "avg" else 1))
    if kind == "quantile":  # the least value that at least this share of a group does not exceed
        order, level = np.lexsort([values[0], group]), aggregate.level
        ranks = count.cumsum() - count + count * level.numerator / level.denominator
        chosen = np.append(values[0][order], np.nan)[
            np.searchsorted(weights[order].cumsum(), ranks)
        ]
        return np.where(count > 0, chosen, np.nan)
    x, y = (part - (total(part) / count)[group] for part in (values[0], values[-1]))
    if kind == "corr":
        return np.asarray(total(x * y) / np.sqrt(total(x * x) * total(y * y)))
    spread = total(x * y) / np.maximum(count - (not kind.endswith("_pop")), 0)
    return np.asarray(spread if kind.startswith("var") or kind in PAIRED else np.sqrt(spread))
