"""The collector's side: counts, joint ones too, from randomized rows. It costs nothing."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dprelease import engines
from dprelease.errors import InputError
from dprelease.local.protocol import MAX_CELLS, SurveyItem, answers, questions
from dprelease.local.randomizing import Randomized
from dprelease.mechanisms.base import miss_rate
from dprelease.schema import Schema


def estimate(
    reports: Any,
    by: Sequence[str],
    *,
    record: Mapping[str, Any] | None = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Unbiased counts over the cells of `by`, with normal intervals for the randomization.

    Parameters
    ----------
    reports : Randomized, DataFrame or path
        What `randomize` returned, or a table of reports.
    by : sequence of str
        The columns to count by.
    record : mapping, optional
        The record that `randomize` made, for a table of reports.
    confidence : float
        The level of the intervals.

    Examples
    --------
    >>> import pandas as pd
    >>> from dprelease import Schema, local
    >>> smoker = {"type": "category", "values": ["no", "yes"]}
    >>> schema = Schema.from_dict({"unit": "row", "columns": {"smoker": smoker}})
    >>> reports = local.randomize(pd.DataFrame({"smoker": ["no", "yes"]}), schema, epsilon=2)
    >>> list(local.estimate(reports, ["smoker"]))
    ['smoker', 'count', 'low', 'high']
    """
    if isinstance(reports, Randomized):
        reports, record = reports.table, reports.record
    if not isinstance(record, Mapping) or not {"schema", "columns", "epsilon"} <= record.keys():
        raise InputError("Estimating needs the record that `randomize` wrote with the reports.")
    schema = Schema.from_dict(record["schema"])
    asked = questions(schema, record["columns"], record["epsilon"])
    names = [schema.column(name).name for name in ([by] if isinstance(by, str) else by)]
    chosen = [asked[name] for name in names]
    shape = [question.axis.size for question in chosen]
    if not names or len({*names, "count", "low", "high"}) < len(names) + 3:
        raise InputError("Name one or more distinct columns, none called count, low or high.")
    if math.prod(shape) > MAX_CELLS:
        raise InputError(f"An estimate has at most {MAX_CELLS:,} cells. Use fewer columns.")

    cells = answers(engines.load(reports, schema), [question.axis for question in chosen])
    seen = np.bincount(np.ravel_multi_index(cells, shape), minlength=math.prod(shape)).reshape(
        shape
    )
    counts = _sum_of_weights(seen, chosen, power=1)
    # A weight has mean 1 in its row's true cell and 0 elsewhere: squares overshoot by the count.
    variance = _sum_of_weights(seen, chosen, power=2) - counts
    margin = -NormalDist().inv_cdf(miss_rate(confidence) / 2) * np.sqrt(np.maximum(variance, 0))
    indices = np.indices(shape).reshape(len(shape), -1)
    table = pd.concat([q.axis.labels(i) for q, i in zip(chosen, indices, strict=True)], axis=1)
    return table.assign(count=counts, low=counts - margin, high=counts + margin)


def _sum_of_weights(
    seen: NDArray[Any], chosen: list[SurveyItem], power: int
) -> NDArray[np.float64]:
    """Apply the inverse of each column's response matrix, its entries raised to `power`."""
    sums = seen.astype(np.float64)
    for dimension, question in enumerate(chosen):
        epsilon = float(question.response.epsilon)
        other = math.exp(-epsilon) / math.expm1(-epsilon)
        same = 1 - (question.axis.size - 1) * other
        rest = sums.sum(axis=dimension, keepdims=True) - sums
        sums = same**power * sums + other**power * rest
    return sums.ravel()
