"""A series, or what a stream has published, beside the real sums."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dprelease.errors import InputError
from dprelease.evaluation import charts, honesty, ranges
from dprelease.evaluation.comparison import (
    Comparison,
    Measure,
    Section,
    coverage,
    coverage_measure,
    numbers,
    ratio,
)
from dprelease.evaluation.subject import Array, Subject
from dprelease.releases.common.labels import cell_texts
from dprelease.releases.series.design import parse

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_GROUPS_DRAWN = 4


def compare(subject: Subject) -> Comparison:
    release, table = subject.release, subject.release.table
    if table.empty:
        raise InputError("This stream has not been fed yet, so there is nothing to evaluate.")
    live = release.family == "series-stream"
    design = parse(release.schema, release.record["method"], live=live, **subject.parameters)
    time = replace(design.time, column=subject.column(design.time.column.name))
    axes, count = [time, *design.by], len(table) // design.groups
    stop = release.record.get("fed", count)  # one feed's table starts where the last one ended
    steps = fed = range(stop - count, stop)
    notes = []
    if live:
        steps = _steps_at_hand(subject.sums([time]), fed)
        if steps != fed:
            notes.append(f"The data set now holds rows for {len(steps):,} of {count:,} steps fed.")

    def exact(limited: bool) -> Array:
        sums = subject.sums(axes, design.quantity, design.limits if limited else None)
        return sums.reshape(time.size, -1)[steps] * design.scale

    def published(name: str) -> Array:
        by_step: Array = numbers(table[name]).reshape(-1, design.groups)
        return by_step[steps.start - fed.start : steps.stop - fed.start]

    real, released = exact(limited=False), published(design.columns[len(axes)])
    capped = exact(limited=True) if design.limits else real
    error, size = np.abs(released - real), np.abs(real).sum()
    measures = [
        Measure("real_mean", "Real mean of a step", float(real.mean())),
        Measure("mean_error", "Mean error of a step", float(error.mean())),
        Measure("largest_error", "Largest error", float(error.max())),
        Measure("relative_error", "All errors, of the total", ratio(error.sum(), size), True),
        coverage_measure(coverage(capped, published("low"), published("high"))),
    ]
    if "model_low" in table.columns[len(axes) :]:
        held = coverage(capped, published("model_low"), published("model_high"))
        measures.append(Measure("model_coverage", "The model's bands that do", held, True))
    if design.limits:
        lost = ratio(np.abs(real - capped).sum(), size)
        measures.append(Measure("cut_by_limits", "Cut off by per_step", lost, True))
        notes.append("Errors include what per_step cut off. Intervals are judged without it.")
    if "total" in design.columns[len(axes) :] and steps.start == 0:
        off = np.abs(published("total") - real.cumsum(axis=0)).mean()
        measures.append(Measure("running_error", "Mean error of a running total", float(off)))
    sums = ranges.dense(real), ranges.dense(released)
    errors = ranges.errors_by_size(*sums, real.shape, subject.random, widest=(len(real), 1))
    largest = np.argsort(-np.abs(real).sum(axis=0), kind="stable")[:_MOST_GROUPS_DRAWN]
    keys = table.iloc[largest, 1 : len(axes)].to_numpy(object)
    titles = [", ".join(map(str, key)) for key in keys]
    edges = charts.positions(time.column, time.starts(np.arange(steps.start, steps.stop + 1)))
    chart = partial(_draw, titles, edges, real[:, largest].T, released[:, largest].T)
    text = "The largest groups, step by step." if design.by else "The series, step by step."
    sections = [Section("series", "Over time", text, chart=chart)]
    cells = np.indices([len(real), *(axis.size for axis in design.by)])[1:]
    groups = {
        axis.column.name: (members.ravel(), cell_texts(axis))
        for axis, members in zip(design.by, cells, strict=True)
    }
    ends = published("low"), published("high")
    judged = honesty.judge(
        capped, released, *ends, noun="steps", confidence=subject.confidence, groups=groups
    )
    total = honesty.total_finding(real.sum(), released.sum())
    found = Comparison(measures, sections, notes, total) + judged
    return found + Comparison([], [ranges.section(errors, "runs of steps")])


def _steps_at_hand(rows: Array, fed: range) -> range:
    """A feed may bring only its own period, and then the earlier rows are gone."""
    filled = np.flatnonzero(rows[fed]) + fed.start
    if not len(filled):
        raise InputError("The data set now holds no row of the steps that this stream published.")
    return range(filled[0], filled[-1] + 1)


def _draw(titles: list[str], edges: Array, real: Array, released: Array, figure: "Figure") -> None:
    for panel, *values in zip(charts.panels(figure, titles, 3.2), real, released, strict=True):
        charts.steps(panel, edges, *values)
    charts.legend(figure)
