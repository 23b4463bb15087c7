"""Pictures of a valuation: its convergence, and the score as players are removed in its order.

A budgeted valuation is drawn from its surrogate, so its picture is as public as its summary.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dprelease.release.captions import column_title, value_texts
from dprelease.schema import Schema
from dprelease.valuation import sources
from dprelease.valuation.methods import METHODS
from dprelease.valuation.out_of_sample import population
from dprelease.valuation.removal import scores_after_removing
from dprelease.valuation.scoring import default_scoring
from dprelease.valuation.study import Study
from dprelease.valuation.summary import Summary
from dprelease.valuation.task import Task, Values

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_ROWS = 2000
_MOST_BARS = 30
_RANDOM_ORDERS = 5
_SURROGATE = "computed from the noisy summary, not from the rows"


@dataclass(frozen=True)
class Evidence:
    study: Study
    task: Task
    found: Values
    source: str


def of_exact_values(study: Study, task: Task, found: Values) -> Evidence:
    source = "exact: NOT PRIVATE"
    if task.groups is None and task.players > _MOST_ROWS:
        kept = np.random.default_rng(0).choice(task.players, _MOST_ROWS, replace=False)
        task, found = (
            replace(task, train=task.train[kept]),
            replace(found, values=found.values[kept]),
        )
        source += f"; a sample of {_MOST_ROWS:,} rows"
    return Evidence(study, task, found, source)


def of_noisy_groups(study: Study, table: pd.DataFrame, state: dict[str, Any]) -> Evidence:
    history = tuple(map(tuple, state["history"]))
    found = Values(table["value"].to_numpy(), _error_bars(table), history=history)
    surrogate = sources.surrogate(study, Summary.of_state(state), study.donor_cells(state))
    return Evidence(study, surrogate, found, _SURROGATE)


def of_surrogate(study: Study, surrogate: Task) -> Evidence:
    rows = surrogate.draw(min(population(surrogate), _MOST_ROWS), np.random.default_rng(0))
    found = study.method.values_out_of_sample(surrogate, rows, study.settings.unrecorded())
    return Evidence(study, replace(surrogate, train=rows), found, _SURROGATE)


def draw(figure: Figure, evidence: Evidence, schema: Schema) -> None:
    study, found = evidence.study, evidence.found
    figure.set_size_inches(11, 7)
    figure.suptitle(f"{study.method.name} values ({evidence.source})")
    (values, convergence), (best, worst) = figure.subplots(2, 2)
    if study.groups:
        _bars(values, study.group_table(found), schema)
    else:
        values.hist(found.values, bins=40)
        values.set(title="Values", xlabel="value", ylabel="rows")
        values.locator_params(axis="x", nbins=6)
    _convergence(convergence, found, study.settings.tolerance)
    _removals(best, worst, evidence)


def draw_table(figure: Figure, table: pd.DataFrame, schema: Schema) -> None:
    """A stored release by itself: group values, or the summary's counts."""
    axes = figure.subplots()
    if "value" in table:
        _bars(axes, table, schema)
        return
    for label, counts in table.groupby("label", sort=False):
        axes.plot(counts["cell"], counts["count"], "o-", label=f"label {label}")
    axes.set(title="The summary", xlabel="cell", ylabel="noisy count")
    axes.legend()


def _error_bars(table: pd.DataFrame) -> Any:
    high = table.get("model_high", table.get("high"))  # format 1 had the same band as `high`
    return table.get("std_error") if high is None else high - table["value"]


def _bars(axes: Axes, table: pd.DataFrame, schema: Schema) -> None:
    shown, title = table.sort_values("value"), "Values"
    if len(shown) > _MOST_BARS:
        ends = _MOST_BARS // 2
        shown, title = pd.concat([shown[:ends], shown[-ends:]]), f"The {ends} best and worst values"
    labels = value_texts(schema, table.columns[0], shown.iloc[:, 0])
    axes.barh(range(len(shown)), shown["value"], xerr=_error_bars(shown))
    axes.set_yticks(range(len(shown)), labels, fontsize=9 if len(shown) < 16 else 5)
    axes.set(title=title, xlabel="value", ylabel=column_title(schema, table.columns[0]))


def _convergence(axes: Axes, found: Values, tolerance: float) -> None:
    axes.set_title("Convergence")
    if not found.history:
        axes.text(0.5, 0.5, "Computed in full: nothing was sampled", ha="center")
        axes.set(xticks=[], yticks=[])
        return
    samples, errors = np.array(found.history).T
    axes.plot(samples, errors, label="standard error ÷ value")
    axes.axhline(tolerance, color="grey", linestyle="--", label="tolerance")
    axes.set(xlabel="samples", ylabel="root mean square", ylim=(0, None))
    axes.legend()


def _removals(best: Axes, worst: Axes, evidence: Evidence) -> None:
    study, task, settings = evidence.study, evidence.task, evidence.study.settings.unrecorded()
    rankings = {study.method.name: evidence.found.values}
    if study.method.name != "loo":
        rankings["leave-one-out"] = METHODS["loo"].traits.values(task, settings).values
    ascending = [np.argsort(values) for values in rankings.values()]
    random = np.random.default_rng(0)
    shuffles = [random.permutation(task.players) for _ in range(_RANDOM_ORDERS)]
    orders = [*(order[::-1] for order in ascending), *ascending, *shuffles]
    shares, scores = scores_after_removing(task, orders, settings)
    best_first, worst_first, at_random = np.split(scores, [len(rankings), 2 * len(rankings)])
    scoring = settings.scoring or default_scoring(task, settings.model)
    players = "groups" if study.groups else "rows"
    for axes, which, lines in ((best, "best", best_first), (worst, "worst", worst_first)):
        for name, line in zip(rankings, lines, strict=True):
            width = 3.5 if name == study.method.name else 1.5  # the two often coincide
            axes.plot(100 * shares, line, label=name, linewidth=width)
        axes.plot(100 * shares, at_random.mean(axis=0), "--", color="grey", label="random order")
        axes.set(
            title=f"Removing the {which} {players} first",
            xlabel=f"% of {players} removed",
            ylabel=f"validation {scoring if isinstance(scoring, str) else 'score'}",
        )
        axes.legend()
