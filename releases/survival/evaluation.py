"""Survival curves beside Kaplan–Meier's on the real rows."""

from typing import cast

import numpy as np
import pandas as pd

from dprelease.engines.scanning import EngineBlocks
from dprelease.evaluation.comparison import Comparison, Measure, Section, coverage, coverage_measure
from dprelease.evaluation.subject import Subject
from dprelease.releases.survival.curve import Bins, product_limit
from dprelease.releases.survival.result import Survival
from dprelease.releases.survival.study import read_study
from dprelease.releases.survival.trusted import exits_by_bin


def compare(subject: Subject) -> Comparison:
    release, asked = cast(Survival, subject.release), subject.parameters
    study = read_study(
        release.schema, asked["time"], asked["event"], asked["by"], asked.get("event_value")
    )
    columns = [subject.column(name).name for name in study.columns]
    blocks = EngineBlocks(subject.data.private_engine, subject.data.predicate, columns)
    steps = np.arange(study.steps)
    exits = exits_by_bin.__wrapped__(blocks, study, [steps] * study.groups)  # type: ignore[attr-defined]
    exits = exits.reshape(study.groups, -1, 2).astype(float)
    fits = [product_limit(Bins(steps, each[:, 0], each[:, 1], 0)) for each in exits]
    table = release.at(study.times(steps)).assign(real=np.concatenate([fit[0] for fit in fits]))
    table = table[np.concatenate([seen & (left >= left[0] / 10) for _, left, seen in fits])]
    errors = (table["survival"] - table["real"]).abs()
    groups = table[study.by].astype("string") if study.by else pd.Series("all", table.index)
    by_group = errors.groupby(groups.rename("group"), sort=False, dropna=False).agg(["max", "mean"])
    return Comparison(
        [
            Measure("largest_error", "Largest error of a curve", errors.max()),
            Measure("mean_error", "Mean error", errors.mean()),
            coverage_measure(coverage(table["real"], table["low"], table["high"])),
        ],
        [
            Section(
                "groups",
                "Each curve",
                "Errors over the times at which a tenth of the group are still at risk.",
                by_group.add_suffix(" error").reset_index(),
            )
        ],
    )
