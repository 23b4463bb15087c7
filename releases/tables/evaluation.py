"""A set of tables beside the real counts."""

import math
from dataclasses import replace
from functools import reduce
from typing import Any, cast

import numpy as np
import pandas as pd

from dprelease.evaluation import honesty
from dprelease.evaluation.comparison import Comparison, Measure, Section, coverage, coverage_measure
from dprelease.evaluation.subject import Subject
from dprelease.metering.survey import SurveyWeight
from dprelease.predicate import impossible_rules
from dprelease.releases.tables.result import TableSet

_SIZES = {"0": -1, "1 to 9": 0, "10 to 49": 9, "50 to 499": 49, "500 or more": 499}


def compare(subject: Subject) -> Comparison:
    release = cast(TableSet, subject.release)
    weight = SurveyWeight.of(release.schema)
    rules = impossible_rules(release.schema)
    possible = reduce(lambda data, rule: data.where(~rule), rules, subject.data)
    real = [
        replace(subject, data=possible.where(layout.where)).sums(layout.axes, weight.quantity)
        for layout in release.layouts
    ]
    cells = release.table.iloc[:, -4:].set_axis(["count", "estimate", "low", "high"], axis=1)
    cells = cells.assign(real=np.concatenate([part.ravel() for part in real]) * weight.step)
    sizes = pd.cut(cells["real"], [*_SIZES.values(), math.inf], labels=list(_SIZES))
    held = coverage(cells["real"], cells["low"], cells["high"])
    members, names = pd.factorize(release.table.iloc[:, 0])
    judged = honesty.judge(
        *(cells[name] for name in ("real", "count", "low", "high")),
        noun="counts",
        confidence=subject.confidence,
        groups={"table": (members, list(names))},
    )
    found = Comparison(
        [
            Measure("rmse", "Typical error of a count (RMSE)", _rmse(cells, "count")),
            Measure("estimate_rmse", "Of an estimate (RMSE)", _rmse(cells, "estimate")),
            coverage_measure(held),
        ],
        [
            Section(
                "tables",
                "Each table",
                "Errors are root mean squares over its cells.",
                _grouped(cells, release.table.iloc[:, 0], "table", sort=False),
            ),
            Section(
                "sizes",
                "By size of cell",
                "A count cannot be negative, so it runs high in empty cells. An estimate does not.",
                _grouped(cells, sizes, "real count", sort=True),
            ),
        ],
    )
    return found + judged


def _rmse(cells: pd.DataFrame, column: str) -> float:
    return math.sqrt(((cells[column] - cells["real"]) ** 2).mean())


def _grouped(cells: pd.DataFrame, groups: Any, name: str, *, sort: bool) -> pd.DataFrame:
    rows: list[dict[str, object]] = [
        {name: str(key), "cells": len(part)}
        | {f"error of {column}": _rmse(part, column) for column in ("count", "estimate")}
        | {f"bias of {c}": (part[c] - part["real"]).mean() for c in ("count", "estimate")}
        for key, part in cells.groupby(groups, sort=sort, observed=True)
    ]
    return pd.DataFrame(rows)
