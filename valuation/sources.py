"""The values of groups from a summary, and how sure they are."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import t as student

from dprelease.valuation.study import Study
from dprelease.valuation.summary import Summary
from dprelease.valuation.task import Task, Values
from dprelease.valuation.trusted.examples import Array

_TABLES = 8
_MOST_GROUPS_IN_FULL = 8  # with more, the further tables only show the spread, by a few orders
_FEW_ORDERS = 6
# The surrogate's own bias, as shares of the typical value and of the values' spread.
_BIAS_OF_MODELS, _BIAS_OF_VOTES = (0.08, 0.2), (0.05, 0.08)
_LEAST_BIAS = 0.03  # of those, where the rows are known but for their order and last digits
_ROUNDING = 1e-9


def surrogate(study: Study, summary: Summary, cells: Array, number: int = 0) -> Task:
    return study.task(*study.surrogates.draw(summary, cells, number))


def group_values(study: Study, summary: Summary, cells: Array) -> Values:
    """The median over several surrogates. Its error covers noise, sampling and their bias."""
    method, settings = study.method, study.settings
    found = method.values(surrogate(study, summary, cells), settings)
    values, variance = found.values, 0.0 if found.std_errors is None else found.std_errors**2
    if summary.chance_of_noise() > 1e-3 or not study.surrogates.is_complete(summary):
        briefly = method.sampled and (found.samples or len(values) > _MOST_GROUPS_IN_FULL)
        few = {"permutations": _FEW_ORDERS} if briefly else {}
        settings = settings.unrecorded().model_copy(update=few)
        tasks = (surrogate(study, summary, cells, number) for number in range(1, _TABLES))
        others = np.array([method.values(task, settings).values for task in tasks])
        if not briefly:
            values = np.median([values, *others], axis=0)
        variance += others.var(axis=0, ddof=1) * (2 if briefly else 1 + 1.5 / _TABLES)
    untold = max(np.sqrt(1 - study.surrogates.detail(summary)), _LEAST_BIAS)
    of_size, of_spread = _BIAS_OF_VOTES if method.closed_form else _BIAS_OF_MODELS
    bias = untold * np.hypot(of_size * np.abs(values).mean(), of_spread * values.std())
    return replace(found, values=values, std_errors=np.sqrt(np.nan_to_num(variance) + bias**2))


def with_intervals(
    study: Study, summary: Summary, found: Values, confidence: float
) -> pd.DataFrame:
    """`model_low` and `model_high` rest on the surrogates. A closed form also has `low` and `high`.

    Those rest on nothing, so they are infinite unless the summary holds the very rows. It does if
    no count has noise, and they close only if the chance of any, summed over the levels as they
    were measured, is within what the confidence allows.
    """
    table, values = study.group_table(found), found.values
    reach = student.ppf((1 + confidence) / 2, _TABLES - 1) * table["std_error"]
    if not study.method.sampled:
        del table["std_error"]
    if study.method.closed_form:
        sure = summary.chance_of_noise() <= min(1 - confidence, 1e-3)
        bound = _ROUNDING if sure and study.surrogates.is_exact(summary) else np.inf
        table = table.assign(low=values - bound, high=values + bound)
    return table.assign(model_low=values - reach, model_high=values + reach)
