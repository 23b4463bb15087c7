"""A diffprivlib model trained on a registered data set, as a release."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd
from diffprivlib import BudgetAccountant
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier

from dprelease.dataset import Dataset
from dprelease.errors import Error, InputError
from dprelease.metering import Meter, Rows
from dprelease.models import fitted
from dprelease.models.vetting import GUARANTEE, needed_by, repair_forest, vet_data, vet_model
from dprelease.release import Output, Procedure, Release, Terms
from dprelease.schema import CategoryColumn, Column, FloatColumn, IntegerColumn, fold


class Model(Release, family="model"):
    """`table` lists what was learnt."""

    @cached_property
    def estimator(self) -> Any:
        """The fitted diffprivlib model."""
        return fitted.from_state(self.state)

    def encode(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        """Rows as `train` gave them to the estimator."""
        names = self.record["parameters"].get("features")
        if names is None:
            raise InputError("This model was fitted on your own arrays. Use its `estimator`.")
        return _encode(rows, [self.schema.column(name) for name in names])

    def predict(self, rows: pd.DataFrame) -> NDArray[Any]:
        return np.asarray(self.estimator.predict(self.encode(rows)))


def train(
    data: Dataset,
    estimator: Any,
    *,
    features: Sequence[str],
    target: str | None = None,
    **terms: Unpack[Terms],
) -> Model:
    """Fit a copy of `estimator`, whose epsilon, bounds and classes are set here.

    Numbers are scaled to [0, 1] by the schema and categories are one-hot, so a row's norm is at
    most the root of the number of features.
    """
    vet_data(data)
    columns = [data.schema.column(name) for name in features]
    label = data.schema.column(target) if target else None
    _check_columns(data, estimator, columns, label)
    width = sum(len(c.labels) if isinstance(c, CategoryColumn) else 1 for c in columns)
    public = {
        "bounds": (np.zeros(width), np.ones(width)),
        "data_norm": math.sqrt(len(columns)),
        "classes": sorted(label.labels) if isinstance(label, CategoryColumn) else None,
    }
    settings = {name: public[name] for name in needed_by(estimator)}
    model = clone(estimator).set_params(accountant=BudgetAccountant(), **settings)
    vet_model(model, data)
    names = [column.name for column in columns]

    def fit(epsilon: float) -> dict[str, Any]:
        rows = data.private_rows([*names, label.name] if label else names)
        labels = rows[label.name].astype(str).to_numpy(dtype=str) if label else None
        repair_forest(model)
        try:
            model.set_params(epsilon=epsilon).fit(_encode(rows, columns), labels)
        except ValueError:
            pass
        else:
            return fitted.to_state(model)
        raise Error(
            "diffprivlib could not fit these rows, as when a class has none. The charge stands."
        )

    parameters = {"features": names, "target": label and label.name}
    return data.release(model_plan(model, fit, parameters), **terms)


def model_plan(
    model: Any, fit: Callable[[float], dict[str, Any]], parameters: dict[str, Any]
) -> Procedure[Model]:
    def run(meter: Meter, rows: Rows) -> Output:
        return output_of(meter.external("diffprivlib", fit))

    described = fitted.describe(model)
    described["settings"].pop("epsilon")
    return Procedure(
        result=Model,
        method=described["kind"],
        parameters=described["settings"] | parameters,
        columns=["attribute", "index", "value"],
        run=run,
        external=True,
        needs_records=True,
        guarantee=GUARANTEE,
    )


def output_of(state: dict[str, Any]) -> Output:
    return Output(fitted.to_table(state), state=state)


def _check_columns(
    data: Dataset, estimator: Any, columns: list[Column], label: Column | None
) -> None:
    needed_by(estimator)
    if data.predicate.text:
        raise InputError(
            "diffprivlib publishes the number of rows and their classes, so a model of a selection "
            "would count it exactly. Train on every row, or on a synthetic table."
        )
    if data.schema.weight:
        raise InputError("diffprivlib ignores weights, so it cannot train on this data set.")
    usable = (IntegerColumn, FloatColumn, CategoryColumn)
    if not columns or not all(isinstance(c, usable) and c.bounded for c in columns):
        raise InputError("Features must be categories, or numbers with bounds.")
    if is_classifier(estimator) != (label is not None):
        raise InputError("Give a `target` to a classifier, and to nothing else.")
    if label and (not isinstance(label, CategoryColumn) or label.nullable):
        raise InputError("The target must be a category that is not nullable.")


def _encode(rows: pd.DataFrame, columns: list[Any]) -> NDArray[np.float64]:
    """A null is all zeros."""
    parts = []
    for column in columns:
        if column.name not in rows:
            raise InputError(f"The rows need a column {column.name!r}.")
        cells = rows[column.name]
        if isinstance(column, CategoryColumn):
            other = column.codes[fold(column.other)] if column.other else -1
            codes = [
                -1 if pd.isna(cell) else column.codes.get(fold(str(cell)), other) for cell in cells
            ]
            parts.append(np.equal.outer(codes, np.arange(len(column.labels))))
        else:
            numbers = cells.to_numpy(dtype=float, na_value=column.low)
            parts.append(np.clip((numbers - column.low) / (column.high - column.low or 1), 0, 1))
    return np.column_stack(parts).astype(np.float64)
