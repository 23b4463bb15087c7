"""A query's noisy answers beside the exact ones. PRIVATE, for the curator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sqlglot import exp

from dprelease.errors import InputError
from dprelease.evaluation.answers import beside
from dprelease.evaluation.comparison import Comparison, Finding, Measure, Section, ratio
from dprelease.evaluation.subject import Subject
from dprelease.releases.queries.exact import ExactAnswers
from dprelease.releases.queries.request import limits_of
from dprelease.releases.queries.statement import Statement
from dprelease.sql.aggregates import is_aggregate


def compare(subject: Subject, *, tables: Mapping[str, Any] | None = None) -> Comparison:
    asked, released, data = subject.parameters, subject.release.table, subject.data
    unchanged = InputError(
        "Give the public tables that the query had, unchanged, with --table or `tables`: "
        f"{', '.join(asked['tables']) or 'none'}."
    )
    if len(tables or {}) != len(asked["tables"]):
        raise unchanged
    statement = Statement(asked["sql"], data, tables or {}, every_row=True)
    if statement.digests != asked["tables"]:
        raise unchanged
    limits, cut = limits_of(data, asked["max_groups"], asked["max_rows_per_group"])
    answers = ExactAnswers(statement, data, limits, cut)
    noisy = {*asked["figures"]} | {
        name
        for name, item in zip(statement.result.names, statement.tree.selects, strict=False)
        if any(is_aggregate(node) or isinstance(node, exp.Window) for node in item.walk())
    }
    keys, exact, notes = [n for n in statement.result.names if n not in noisy], answers.table, []
    if keys and len(released) and not exact.duplicated(keys).any():
        exact = (
            released[keys]
            .astype(object)
            .merge(exact.astype(dict.fromkeys(keys, object)), "left", keys)
        )
    else:  # HAVING, ORDER BY and LIMIT acted on noisy figures, so rows may not correspond
        notes += ["The query does not select every key, so rows are matched by their position."] * (
            len(exact) > 1
        )
        typed = Statement(asked["sql"], data, tables or {})
        exact = ExactAnswers(typed, data, limits, cut).table.reindex(released.index)
    figures = {name: (f"{name}_low", f"{name}_high") for name in asked["figures"]}
    found = beside(released, exact, keys, figures, subject.confidence)
    measures = list(found.measures)
    if answers.real_groups is not None:
        measures.insert(1, Measure("real_groups", "Groups in the real rows", answers.real_groups))
    if limits:
        lost = 1 - ratio(answers.rows_kept, answers.rows)
        measures.append(Measure("cut_by_limits", "Rows cut off by its limits", lost, True))
    if limits or subject.release.record.get("bounds"):
        notes.append("Exact answers include what the query's own limits and bounds cut off.")
    return replace(found, measures=measures, notes=notes)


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
    findings = [
        Finding(m.value <= 0.01, f"Clamping to these bounds: {m.label} are {m.text}.", (m.key,))
        for m in measures
    ]
    return Comparison(measures, [Section("bounds", "Bounds", text, table)], findings=findings)
