"""Fitting a caller's own arrays, for `LedgerAccountant`."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from diffprivlib import models
from diffprivlib.validation import check_bounds, clip_to_norm
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import validate_data

from dprelease.dataset import Dataset
from dprelease.engines.scanning import Blocks, table_of
from dprelease.errors import InputError
from dprelease.glm.trusted import SCORE_UNIT
from dprelease.metering import Meter, Records, Rows
from dprelease.metering.scanning import given_blocks
from dprelease.models import fitted, trusted
from dprelease.models.features import LABEL, Features
from dprelease.models.learners import Task
from dprelease.models.request import SEEDED, model_plan, seeded_meter
from dprelease.models.result import Model
from dprelease.models.vetting import OWN_ARRAYS, vet_group_bounds, vet_model
from dprelease.release import Procedure
from dprelease.schema import Schema

_CLASS_SHARE = Fraction(3, 20)
_MOST_NUMBERED = 30
Lists = list[tuple[NDArray[Any], float]]  # classes, and the log odds against them


def plan_for(
    model: Any, data: Dataset, X: Any, y: Any, classes: Any, *, more: bool
) -> Procedure[Model]:
    """With `more`, the fit will be pooled with what `model` has already learnt."""
    values = check_array(X.toarray() if issparse(X) else X, dtype=float, ensure_min_samples=0)
    size, lists = values.shape[1], []
    if more and getattr(model, "n_features_in_", size) != size:
        raise InputError(f"The model has {model.n_features_in_} features, and these rows {size}.")
    if getattr(model, "warm_start", False) and hasattr(model, "estimators_"):  # noqa: SIM102
        if model.n_estimators <= len(model.estimators_):
            raise InputError("With `warm_start`, raise `n_estimators` before fitting again.")
    if is_classifier(model):
        y = column_or_1d(y)
        known = getattr(model, "classes_" if more else "classes", None)
        given = classes if known is None else known
        lists = (
            _class_lists(data.schema, y.dtype.kind) if given is None else [(np.unique(given), 0.0)]
        )
        if (priors := getattr(model, "priors", None)) is not None:
            lists = [each for each in lists if len(each[0]) == len(priors)] or lists
    vet_model(model, data, size, len(lists[0][0]) if lists else 1)
    vet_group_bounds(model)
    if getattr(model, "bounds", None) is None:
        values = clip_to_norm(values, model.data_norm) if len(values) else values
        low, high = np.full(size, -float(model.data_norm)), np.full(size, float(model.data_norm))
    else:
        low, high = check_bounds(model.bounds, size, min_separation=1e-5)
    if not np.abs([low, high]).max() < 1e100:
        raise InputError("Bounds and `data_norm` must be finite, and below 1e100.")
    columns = {str(place): line for place, line in enumerate(values.T)}
    features = Features({name: (low[int(name)], high[int(name)]) for name in columns})
    if lists:
        every = pd.Index(pd.unique(np.concatenate([each.astype(object) for each, _ in lists])))
        codes = every.get_indexer(y.astype(object))
        if len(codes) and (codes < 0).all():
            raise InputError(_NO_CLASSES)
        columns[LABEL] = np.where(codes < 0, len(every), codes)

    def fit(meter: Meter, rows: Rows) -> dict[str, Any]:
        check_consistent_length(*columns.values())
        meter = seeded_meter(meter, model) if _is_seeded(model) else meter
        blocks, chosen, labelled = given_blocks(table_of(columns), meter), None, features
        if lists:
            places = [np.append(pd.Index(each).get_indexer(every), -1) for each, _ in lists]
            best = _choose(meter, blocks, np.array(places) >= 0, [odds for _, odds in lists])
            chosen, labelled = lists[best][0], replace(features, label=LABEL, classes=places[best])
        return fitted.learn(Task(model, meter, blocks, labelled, chosen, low, high - low))

    guarantee = SEEDED if _is_seeded(model) else OWN_ARRAYS
    return replace(model_plan(model, fit, {}), external=True, guarantee=guarantee)


_NO_CLASSES = (
    "These labels are not among the classes, which cannot be taken from the data. List them, as "
    "in LedgerAccountant(data, classes=[...]). Nothing was spent."
)


def _is_seeded(model: Any) -> bool:
    return model.random_state is not None and model.random_state is not np.random.mtrand._rand


def _class_lists(schema: Schema, kind: str) -> Lists:
    """The lists that an array of numpy's `kind` could hold: the schema's, or 0, 1, 2 and so on."""
    if kind == "b":
        return [(np.array([False, True]), 0.0)]
    columns: list[Any] = [column for column in schema.columns.values() if column.listed]
    odds: dict[tuple[Any, ...], float] = {}
    if kind in "iufO":
        for count in range(2, _MOST_NUMBERED + 1):
            odds[tuple(range(count))] = 10 * math.log2(count - 1)
            odds[tuple(range(1, count + 1))] = 10 * math.log2(count - 1) + 6
        odds[-1, 1] = 6
        for column in columns:
            own = sorted(map(int, column.labels)) if column.numbered else range(len(column.labels))
            odds[tuple(own)] = min(odds.get(tuple(own), 8), 8)
    if kind == "O":  # most likely text
        odds = {each: against + 12 for each, against in odds.items()}
    if kind not in "iuf":
        odds |= {tuple(sorted(c.labels)): 4 * math.log2(len(c.labels)) for c in columns}
    if lists := [(np.array(each), against) for each, against in odds.items() if len(each) > 1]:
        return lists
    raise InputError(_NO_CLASSES)


def _choose(meter: Meter, blocks: Records[Blocks], lists: NDArray[Any], odds: list[float]) -> int:
    """Pay to find the list of classes that covers the most rows."""
    if len(lists) == 1:
        return 0
    rate = float(meter.allowance.epsilon(_CLASS_SHARE))
    penalties = np.array([int(against / rate * SCORE_UNIT) for against in odds], dtype=object)
    return meter.select(trusted.rows_covered(blocks, lists, penalties), _CLASS_SHARE)


def adopt(model: Any, state: dict[str, Any], X: Any, *, more: bool) -> None:
    """Give the caller's model what was learnt, pooled with what it knew if there is `more`."""
    earlier = dict(vars(model))
    fitted.fill(model, state)
    validate_data(model, X, skip_check_array=True)  # remembers a DataFrame's column names
    if getattr(model, "warm_start", False) and "estimators_" in earlier:
        model.estimators_ = earlier["estimators_"] + model.estimators_
    if isinstance(model, models.KMeans):  # exact, so they stay out of the ledger
        model.labels_, model.inertia_ = model.predict(X), -model.score(X)
    if more and "theta_" in earlier:
        _pool(model, earlier, "class_count_", "theta_")
        if model.priors is None:
            model.class_prior_ = model.class_count_ / model.class_count_.sum()
    if more and earlier.get("mean_") is not None:
        _pool(model, earlier, "n_samples_seen_", "mean_")
        model.scale_ = np.sqrt(model.var_) if model.with_std else None


def _pool(model: Any, earlier: dict[str, Any], count: str, mean: str) -> None:
    later = vars(model)
    total = earlier[count] + later[count]
    part, shift = np.asarray(later[count] / total)[..., None], later[mean] - earlier[mean]
    later[count], later[mean] = total, earlier[mean] + part * shift
    if model.var_ is not None:
        model.var_ = (1 - part) * (earlier["var_"] + part * shift**2) + part * model.var_
