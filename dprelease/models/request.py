"""A model trained on a registered data set, as a release."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from diffprivlib import BudgetAccountant
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from dprelease.errors import InputError, ReleaseLost
from dprelease.family import Listed, Method, Request, option, release_function
from dprelease.mechanisms import Randomness
from dprelease.metering import Allowance, Meter, Rows
from dprelease.metering.scanning import row_blocks
from dprelease.models import fitted
from dprelease.models.features import Features
from dprelease.models.learners import Task
from dprelease.models.result import Model
from dprelease.models.vetting import NEEDED, needed_by, vet_model
from dprelease.release import Output, Procedure
from dprelease.schema import Column

METHODS = {
    kind.__name__: Method(kind, None, f"{kind.__name__}, bounded by the schema.") for kind in NEEDED
}
SEEDED = "none: the noise was seeded"


class TrainRequest(Request[Model]):
    """Fit the kind of model that `estimator` is, with its settings, under dprelease's own noise.

    Numbers are scaled to [0, 1] by the schema, categories are one-hot, and the classes are those
    that the schema lists.

    Examples
    --------
    >>> model = diffprivlib.models.LogisticRegression()
    >>> train(people, model, features=["age", "sex"], target="income", epsilon=1).predict(rows)
    """

    result = Model
    methods = METHODS
    evaluation = None

    estimator: Any = option("One of diffprivlib's models.", kw_only=False)
    features: Listed[str] = option("Categories, or numbers with bounds.")
    target: str | None = option("The category that a classifier predicts.", default=None)

    def procedure(self) -> Procedure[Model]:
        data, estimator = self.data, self.estimator
        columns = [data.schema.column(name) for name in self.features]
        label = data.schema.column(self.target) if self.target else None
        _check_columns(estimator, columns, label)
        if data.predicate.text:
            raise InputError(
                "`train` takes no selection, as diffprivlib's own models would count it exactly. "
                "Train on every row, or use `releases.regression`."
            )
        labels = label.categories if label else ()
        classes = np.array(sorted(labels)) if label else None
        features = Features(
            {c.name: len(c.categories) or _bounds(c) for c in columns},
            label.name if label else None,
            np.argsort(np.argsort(labels)) if label else None,
        )
        width = len(features.kinds)
        public = {
            "bounds": (np.zeros(width), np.ones(width)),
            "data_norm": math.sqrt(len(columns)),
            "classes": sorted(labels),
        }
        settings = {name: public[name] for name in needed_by(estimator)}
        model = clone(estimator).set_params(accountant=BudgetAccountant(), **settings)
        vet_model(model, data, width, features.class_count)

        def fit(meter: Meter, rows: Rows) -> dict[str, Any]:
            blocks = row_blocks(rows, features.names)
            return fitted.learn(
                Task(model, meter, blocks, features, classes, np.zeros(width), np.ones(width))
            )

        def fit_on(meter: Meter, rows: Rows) -> dict[str, Any]:
            if model.random_state is None:
                return fit(meter, rows)
            own = seeded_meter(meter, model)  # the data set is public
            return fit(own, Rows(data.private_engine, rows.schema, data.predicate).bind(own))

        parameters = {"features": list(features.columns), "target": features.label}
        plan = model_plan(model, fit_on, parameters)
        return plan if model.random_state is None else replace(plan, guarantee=SEEDED)


train = release_function("train", TrainRequest)


def model_plan(
    model: Any, fit: Callable[[Meter, Rows], dict[str, Any]], parameters: dict[str, Any]
) -> Procedure[Model]:
    def run(meter: Meter, rows: Rows) -> Output:
        if meter.resumes_format_one:  # whose one journalled answer is the whole model
            return output_of(meter.external("diffprivlib", _not_journalled))
        return output_of(fit(meter, rows))

    described = fitted.describe(model)
    described["settings"].pop("epsilon")
    return Procedure(
        result=Model,
        method=described["kind"],
        parameters=described["settings"] | parameters,
        columns=["attribute", "index", "value"],
        run=run,
    )


def seeded_meter(meter: Meter, model: Any) -> Meter:
    """A meter on the same terms whose noise follows from the model's `random_state`."""
    seed = int(check_random_state(model.random_state).randint(2**31))
    allowance = Allowance.pure(meter.allowance.epsilon())
    return Meter(allowance, row_linear=False, randomness=Randomness(seed))


def output_of(state: dict[str, Any]) -> Output:
    return Output(fitted.to_table(state), state=state)


def _not_journalled(epsilon: float) -> dict[str, Any]:
    raise ReleaseLost("its model was not stored")


def _bounds(column: Any) -> tuple[float, float]:
    return float(column.low), float(column.high)


def _check_columns(estimator: Any, columns: list[Column], label: Column | None) -> None:
    needed_by(estimator)
    if not columns or not all((c.numeric or c.listed) and c.bounded for c in columns):
        raise InputError("Features must be categories, or numbers with bounds.")
    if len({column.name for column in columns}) < len(columns):
        raise InputError("A feature is named twice.")
    if is_classifier(estimator) != (label is not None):
        raise InputError("Give a `target` to a classifier, and to nothing else.")
    if label and (not label.listed or label.nullable):
        raise InputError("The target must be a category that is not nullable.")
