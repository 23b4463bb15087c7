"""A diffprivlib model trained on a registered data set, as a release."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from diffprivlib import BudgetAccountant
from sklearn.base import clone, is_classifier

from dprelease.dataset import Dataset
from dprelease.errors import Error, InputError
from dprelease.family import Guarantee, Listed, Method, Request, option, release_function
from dprelease.metering import Meter, Rows
from dprelease.models import fitted
from dprelease.models.result import Model, encoded
from dprelease.models.vetting import (
    GUARANTEE,
    NEEDED,
    needed_by,
    repair_forest,
    vet_data,
    vet_model,
)
from dprelease.release import Output, Procedure
from dprelease.schema import CategoryColumn, Column, FloatColumn, IntegerColumn

MODELS = {
    kind.__name__: Method(
        kind, None, f"{kind.__name__}, bounded by the schema.", Guarantee.EXTERNAL, "row"
    )
    for kind in NEEDED
}


class TrainRequest(Request[Model]):
    """Fit a copy of `estimator`, whose epsilon, bounds and classes are set here.

    Numbers are scaled to [0, 1] by the schema and categories are one-hot, so a row's norm is at
    most the root of the number of features.

    Examples
    --------
    >>> model = diffprivlib.models.LogisticRegression()
    >>> train(people, model, features=["age", "sex"], target="income", epsilon=1).predict(rows)
    """

    result = Model
    methods = MODELS
    evaluation = None

    estimator: Any = option("One of diffprivlib's models.", kw_only=False)
    features: Listed[str] = option("Categories, or numbers with bounds.")
    target: str | None = option("The category that a classifier predicts.", default=None)

    def procedure(self) -> Procedure[Model]:
        data, estimator = self.data, self.estimator
        vet_data(data)
        columns = [data.schema.column(name) for name in self.features]
        label = data.schema.column(self.target) if self.target else None
        _check_columns(data, estimator, columns, label)
        width = sum(len(c.categories) or 1 for c in columns)
        public = {
            "bounds": (np.zeros(width), np.ones(width)),
            "data_norm": math.sqrt(len(columns)),
            "classes": sorted(label.labels) if label and label.listed else None,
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
                model.set_params(epsilon=epsilon).fit(encoded(rows, columns), labels)
            except ValueError:
                pass
            else:
                return fitted.to_state(model)
            raise Error(
                "diffprivlib could not fit these rows, as when a class has none. The charge stands."
            )

        parameters = {"features": names, "target": label and label.name}
        return model_plan(model, fit, parameters)


train = release_function("train", TrainRequest)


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
    if label and (not label.listed or label.nullable):
        raise InputError("The target must be a category that is not nullable.")
