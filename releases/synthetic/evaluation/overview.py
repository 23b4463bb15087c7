"""A synthetic table beside the real one. Columns are read a few at a time, and kept as bytes."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from dprelease.errors import InputError
from dprelease.evaluation.comparison import Comparison, Finding, Measure, Section, mean
from dprelease.evaluation.subject import Array, Subject
from dprelease.releases.synthetic.evaluation import (
    classifier,
    k_marginal,
    regression,
    relations,
    rules,
)
from dprelease.releases.synthetic.evaluation import columns as single
from dprelease.releases.synthetic.evaluation.marginals import (
    MOST_MARGINALS,
    MOST_VALUES,
    QUANTILES,
    Coded,
    code,
    column_sets,
    distance,
    joint_counts,
    on_a_line,
)
from dprelease.releases.synthetic.evaluation.relations import Counts, Marginal
from dprelease.schema import Column

_VALUES_AT_ONCE = 5_000_000
_WIDTHS = {1: "one column", 2: "two columns", 3: "three columns"}


def compare_table(
    subject: Subject, target: str | None, wide: pd.DataFrame | None = None
) -> Comparison:
    """`wide` is the release's table with its ancestors' columns, which its rules may name."""
    made, target = subject.release.table, _target(subject, target)
    rows = subject.records([])
    order = np.argsort(rows.position)  # as `private_rows` gives them
    weights = rows.weight[order]
    sizes = [
        Measure("real_rows", "Real rows", int(weights.sum())),
        Measure("released_rows", "Released rows", len(made)),
    ]
    if made.empty or not len(rows):
        return Comparison(sizes, notes=["One of the tables has no rows, so nothing is compared."])
    units = rows.unit[order] if subject.data.schema.unit.column else None
    split = classifier.Split.of(weights, units, len(made), subject.random)
    columns, features, profiles, ranked = [], {}, [], {}
    for column, real in _real_columns(subject, len(rows)):
        name, ordered = column.name, column.type not in ("category", "text")
        columns.append(coded := code(real, made[name], weights, ordered=ordered))
        values = (on_a_line(real), on_a_line(made[name])) if ordered else (coded.real, coded.made)
        features[name] = split.pick(*values)
        census = k_marginal.AREA in made
        ranked[name] = k_marginal.cells(real, made[name], weights, ordered=ordered, census=census)
        if ordered and not any(np.isnan(part).all() for part in values):
            profiles.append(single.of_numbers(column, *values, weights, subject.random))
        else:
            profiles.append(single.of_labels(column, coded, weights, subject.random))
        subject.progress(len(columns) / made.shape[1], 3)

    marginal = _counter(columns, weights if subject.data.schema.weight else None, subject)
    parts = [Comparison(sizes), single.compare(profiles), _marginals(columns, marginal, subject)]
    parts.append(rules.given(subject, made if wide is None else wide))
    pairs = column_sets(len(columns), 2)
    if pairs:
        parts.append(k_marginal.compare(ranked, weights))
        parts.append(relations.correlations(columns, pairs, marginal))
        parts.append(relations.invented(columns, pairs, marginal))
        label = next((c for c in columns if c.name == target), classifier.default_target(columns))
        fitted = regression.compare(label, columns, features)
        del features[label.name]
        categorical = [not column.ordered for column in columns if column is not label]
        parts.append(classifier.compare(label, list(features.values()), categorical, split))
        parts += [fitted, rules.apparent(columns, pairs, marginal)]
    parts.append(relations.subgroups(columns, pairs, marginal))
    return sum(parts, Comparison([]))


def _target(subject: Subject, given: str | None) -> str | None:
    given = subject.parameters["target"] if given is None else given
    if given is None:
        return None
    name, names = subject.column(given).name, list(subject.release.table.columns)
    if name not in names or len(names) < 2:
        raise InputError(
            f"The target must be one of the release's columns, beside others: {', '.join(names)}."
        )
    return name


def _real_columns(subject: Subject, rows: int) -> Iterator[tuple[Column, pd.Series]]:
    columns = [subject.column(name) for name in subject.release.table.columns]
    step = max(1, _VALUES_AT_ONCE // rows)
    for some in (columns[start : start + step] for start in range(0, len(columns), step)):
        frame = subject.data.private_rows([column.name for column in some])
        yield from ((column, frame[column.name]) for column in some)


def _counter(columns: list[Coded], weights: Array | None, subject: Subject) -> Marginal:
    def count(chosen: tuple[int, ...]) -> Counts:
        real, made = joint_counts([columns[at] for at in chosen], weights)
        filled, resampled = np.flatnonzero(real), np.zeros_like(made)
        resampled[filled] = subject.random.multinomial(made.sum(), real[filled] / real.sum())
        shape = [columns[at].size for at in chosen] if len(chosen) < 3 else [-1]
        return Counts(*(part.reshape(shape) for part in (real, made, resampled)))

    kept = cache(count)  # several measures read the pairs; triples are large, and read once
    return lambda chosen: kept(chosen) if len(chosen) < 3 else count(chosen)


def _marginals(columns: list[Coded], marginal: Marginal, subject: Subject) -> Comparison:
    def scored(chosen: tuple[int, ...]) -> tuple[str, float, float]:
        real, *others = marginal(chosen)
        made, resampled = (float(distance(real, other)) for other in others)
        return ", ".join(columns[at].name for at in chosen), made, resampled

    tables = {}
    for width in range(1, min(len(columns), 3) + 1):
        lines = list(map(scored, column_sets(len(columns), width)))
        tables[width] = pd.DataFrame(lines, columns=["columns", "distance", "of a resample"])
        subject.progress(1 + width / 2, 3)
    summary = pd.DataFrame(
        {
            "marginals of": _WIDTHS[width],
            "compared": len(table),
            "mean distance": mean(table["distance"]),
            "of a resample": mean(table["of a resample"]),
            "largest": table["distance"].max(),
            "largest in": table["columns"][table["distance"].idxmax()],
        }
        for width, table in tables.items()
    )
    measures = [
        Measure(f"distance_{width}", f"Mean distance, {_WIDTHS[width]}", mean(table["distance"]))
        for width, table in tables.items()
    ]
    width = min(len(tables), 2)
    label = f"The same for a resample, {_WIDTHS[width]}"
    measures.insert(width, Measure("resample_distance", label, summary["of a resample"][width - 1]))
    text = (
        "The distance is total variation: the share of rows that would have to move to make the "
        "two tables alike in these columns. A resample of the real rows shows how much is chance. "
        f"A column of over {MOST_VALUES} values is cut into {QUANTILES} quantiles, or loses its "
        f"rarest labels. Of more than {MOST_MARGINALS} marginals, that many are drawn at random."
    )
    findings = []
    if 2 in tables:
        excess = tables[2]["distance"] - tables[2]["of a resample"]
        poor, keys = int((excess > 2 * single.NOTABLE).sum()), ("distance_2",)
        if poor < len(excess) / 2:
            text_of = f"{len(excess) - poor:,} of {len(excess):,} pairs" if poor else "all pairs"
            findings.append(Finding(True, f"Tables of two columns: {text_of} are near.", keys))
        if poor:
            worst = tables[2].loc[excess.idxmax()]
            fault = (
                f"Tables of {poor:,} of {len(excess):,} pairs of columns. In the worst "
                f"({worst['columns']}), {worst['distance']:.0%} of the rows would have to move."
            )
            findings.append(Finding(False, fault, keys * (poor >= len(excess) / 2)))
    sections = [Section("marginals", "Marginals", text, summary)]
    return Comparison(measures, sections, findings=findings)
