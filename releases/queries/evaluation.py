"""A query's noisy answers beside the exact ones."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sqlglot import exp

from dprelease.engines.base import Limits, Table
from dprelease.errors import InputError
from dprelease.evaluation.answers import beside
from dprelease.evaluation.comparison import Comparison, Measure, Section, ratio
from dprelease.evaluation.subject import Array, Subject, flat_places
from dprelease.metering import Keyed
from dprelease.releases.queries import output
from dprelease.releases.queries.design import Answers
from dprelease.releases.queries.estimates import Estimate
from dprelease.releases.queries.groups import MOST_GROUPS, Groups
from dprelease.releases.queries.scope import Scope
from dprelease.releases.queries.statement import Aggregate, Statement
from dprelease.schema.axes import Axis

_MOST_CELLS = 2**62  # so that a group's number fits in 64 bits


def compare(subject: Subject, *, tables: Mapping[str, Any] | None = None) -> Comparison:
    asked, released = subject.parameters, subject.release.table
    scope = Scope(subject.data, tables or {})
    if scope.digests() != asked["tables"]:
        raise InputError(
            "Give the public tables that the query had, unchanged, with --table or `tables`: "
            f"{', '.join(asked['tables']) or 'none'}."
        )
    statement = Statement(asked["sql"], scope, subject.data.predicate)
    groups, real_keys = _groups(subject, statement)
    answers = _exact_answers(subject, statement, groups)
    keys = [
        name
        for name, tree in zip(statement.names, statement.outputs, strict=True)
        if all(column.name.startswith("k") for column in tree.find_all(exp.Column))
    ]
    exact, notes = _matched(released, statement, answers, keys)
    figures = {name: (f"{name}_low", f"{name}_high") for name in asked["figures"]}
    found = beside(released, exact, keys, figures)
    measures = list(found.measures)
    if statement.grouping.unlisted:
        real_groups = real_keys * statement.grouping.size
        measures.insert(1, Measure("real_groups", "Groups in the real rows", real_groups))
    caps = asked["max_groups"], asked["max_rows_per_group"]
    if caps != (None, None) and subject.data.schema.unit.column:
        limits = Limits(*(cap and min(cap, subject.data.schema.max_rows) for cap in caps))
        rows, kept = (subject.sparse_sums(groups.axes, limits=n).sums[0] for n in (None, limits))
        lost = 1 - ratio(kept.sum(), rows.sum())
        measures.append(Measure("cut_by_limits", "Rows cut off by its limits", lost, True))
        notes.append("Exact answers include the rows that the query's own limits cut off.")
    notes += [note for table in statement.tabulations for note in table.notes]
    return replace(found, measures=measures, notes=notes)


def _groups(subject: Subject, statement: Statement) -> tuple[Groups, int]:
    """The groups of the real rows, and how many keys without a public list they have."""
    grouping = statement.grouping
    if not grouping.unlisted:
        return grouping.groups(None, _MOST_CELLS)[0], 1
    found = subject.sparse_sums(grouping.unlisted)
    counts = found.sums[0].astype(float)
    commonest = np.argsort(-counts, kind="stable")[: 2 * MOST_GROUPS // grouping.size]
    keys = Keyed([part[commonest] for part in found.cells], counts[commonest])
    return grouping.groups(keys, _MOST_CELLS)[0], len(counts)


def _exact_answers(subject: Subject, statement: Statement, groups: Groups) -> Answers:
    values = [each.value for each in statement.aggregates if each.value]
    axes = groups.axes + [axis for value in values if value.table for axis in value.table.axes]
    names = [axis.column.name for axis in axes] + [value.column.name for value in values]
    rows = subject.records(list(dict.fromkeys(names)))
    group = pd.Index(groups.cells).get_indexer(_cells(rows, groups.axes))

    @cache
    def estimate(number: int, confidence: float) -> Estimate:
        with np.errstate(all="ignore"):  # an empty group has no mean
            value = _aggregate(statement.aggregates[number], rows, group, len(groups.cells))
        return Estimate(value, value, value)

    return Answers(groups, estimate, [])


def _cells(rows: Table, axes: Sequence[Axis]) -> Array:
    """Each row's place among the cells of `axes`, or −1."""
    codes = [a.codes(rows.columns[a.column.name], rows.nulls.get(a.column.name)) for a in axes]
    places = flat_places(codes, [axis.size for axis in axes], len(rows))
    for part in codes:
        places[part < 0] = -1
    return places


def _aggregate(aggregate: Aggregate, rows: Table, group: Array, size: int) -> Array:
    values, kind = _values(aggregate, rows), aggregate.kind
    kept = (group >= 0) & ~np.isnan(values)
    group, values, weights = group[kept], values[kept], rows.weight[kept].astype(float)
    if kind == "units":
        pairs = np.unique(group * len(rows) + rows.unit[kept])
        return np.bincount(pairs // max(len(rows), 1), minlength=size)
    count, total = (np.bincount(group, part, size) for part in (weights, weights * values))
    if kind in ("count", "sum", "avg"):
        return {"count": count, "sum": total, "avg": total / count}[kind]
    if kind == "quantile":
        return _quantiles(group, values, weights, count, aggregate.level)
    squares = np.bincount(group, weights * (values - (total / count)[group]) ** 2, size)
    variance = squares / np.maximum(count - (not kind.endswith("_pop")), 0)
    return np.asarray(variance if kind.startswith("var") else np.sqrt(variance))


def _values(aggregate: Aggregate, rows: Table) -> Array:
    """What the aggregate takes from each row, or NaN for null."""
    value = aggregate.value
    if value is None:
        return np.ones(len(rows))
    if table := value.table:
        by_cell = np.append(table.levels, np.nan)[table.lookup]
        return np.asarray(np.append(by_cell, np.nan)[_cells(rows, table.axes)])
    cells, null = rows.columns[value.column.name], rows.nulls.get(value.column.name)
    counted = aggregate.kind == "count"
    taken = np.ones(len(rows)) if counted else cells.astype(float).clip(value.low, value.high)
    return taken if null is None else np.where(null, np.nan, taken)


def _quantiles(group: Array, values: Array, weights: Array, count: Array, level: Fraction) -> Array:
    """The least value that at least `level` of a group's rows do not exceed."""
    order = np.lexsort([values, group])
    ranks = count.cumsum() - count + np.ceil(count * level.numerator / level.denominator)
    chosen = np.append(values[order], np.nan)[np.searchsorted(weights[order].cumsum(), ranks)]
    return np.where(count > 0, chosen, np.nan)


def _matched(
    released: pd.DataFrame, statement: Statement, answers: Answers, keys: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The exact row for each released one. HAVING, ORDER BY and LIMIT acted on noisy figures."""
    if released.empty or not len(answers.groups.cells):
        return pd.DataFrame(np.nan, index=released.index, columns=released.columns), []
    plain = copy.copy(statement)
    plain.having, plain.order, plain.limit, plain.offset = None, [], None, None
    exact = output.tabulate(plain, answers)
    if keys and not exact.duplicated(keys).any():
        return released[keys].merge(exact, "left", keys), []
    notes = ["The query does not select every key, so rows are matched by their position."]
    return output.tabulate(statement, answers).reindex(released.index), notes * (len(exact) > 1)


def compare_bounds(subject: Subject) -> Comparison:
    """Bounds that were found privately, beside the values that they leave out."""
    lines, measures = [], []
    for name, low, high in subject.release.table[["column", "min", "max"]].to_numpy(object):
        rows = subject.records([name])
        known = ~rows.nulls.get(name, np.zeros(len(rows), dtype=bool))
        values, weights = pd.Series(rows.columns[name][known], dtype=float), rows.weight[known]
        outside = weights[~values.between(low, high).to_numpy()].sum()
        lines.append((name, low, values.min(), high, values.max(), outside))
        share = ratio(outside, weights.sum())
        measures.append(Measure(f"outside:{name}", f"{name}: values outside", share, True))
    names = ["column", "min", "real min", "max", "real max", "values outside"]
    text = "In a schema, these bounds would clamp the values that lie outside them."
    table = pd.DataFrame(lines, columns=names)
    return Comparison(measures, [Section("bounds", "Bounds", text, table)])
