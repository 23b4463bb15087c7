"""A scikit-learn estimator whose every fit is a paid release."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dprelease.dataset import Dataset
from dprelease.engines.scanning import read_table
from dprelease.errors import InputError
from dprelease.metering.scanning import given_blocks
from dprelease.release import Terms, choose
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.regression.request import FAMILIES, procedure_for
from dprelease.releases.regression.result import predicted
from dprelease.schema import Schema, fold

GUARANTEE = "the fit is dprelease's; its arrays are taken on trust"
_TARGET = "response"
_REPEATED = "A person who is in the rows twice is not protected. Do not resample or weight them"


class PrivateRegression(BaseEstimator):  # type: ignore[misc]
    """`release regression` on arrays that hold each row of `data` at most once.

    Parameters
    ----------
    data
        The data set whose budget pays. Its unit must be a row.
    family
        linear, logistic or poisson.
    epsilon, delta, purpose, allocation
        The terms of each fit.
    terms
        The right side of a formula. By default, the sum of the columns.
    bounds
        The (low, high) of features that are not columns of the schema.
    target
        The schema's column for `y`, or its (low, high). By default, the name of `y`, or for a
        logistic model (0, 1).

    Examples
    --------
    >>> model = PrivateRegression(people, family="logistic", epsilon=0.2)
    >>> cross_val_score(model, rows[["age", "sex"]], rows["income"], cv=5)  # spends 1
    """

    def __init__(
        self,
        data: Dataset | None,
        *,
        family: str = "linear",
        epsilon: float = 1,
        delta: float | None = None,
        terms: str | None = None,
        bounds: tuple[float, float] | None = None,
        target: str | tuple[float, float] | None = None,
        purpose: str | None = None,
        allocation: str | None = None,
    ) -> None:
        self.data, self.family, self.epsilon, self.delta = data, family, epsilon, delta
        self.terms, self.bounds, self.target = terms, bounds, target
        self.purpose, self.allocation = purpose, allocation

    def __sklearn_clone__(self) -> Self:
        """A copy spends from the same ledger."""
        return type(self)(**self.get_params(deep=False))

    def __getstate__(self) -> dict[str, Any]:
        """A pickled model can predict, but cannot be fitted."""
        return vars(self) | {"data": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self._classifies():
            tags.estimator_type, tags.classifier_tags = (
                "classifier",
                ClassifierTags(multi_class=False),
            )
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _classifies(self) -> bool:
        return self.family.strip().lower() == "logistic"

    def fit(self, X: Any, y: Any, sample_weight: None = None) -> Self:
        """`sample_weight` is refused. Without the argument, ensembles would repeat rows instead."""
        data, family = self.data, choose(FAMILIES, self.family, "family")[1]
        if data is None:
            raise InputError(
                "This model was copied away from its ledger. Use n_jobs=1, or set `data`."
            )
        if data.schema.unit.kind != "row":
            raise InputError(
                f"Arrays do not say whose rows they hold, and {data.name!r} protects "
                f"{data.schema.unit.describe()}. Use `releases.regression`."
            )
        rows, labels = _frame(X), column_or_1d(y)
        check_consistent_length(rows, labels)
        _check_rows(X, sample_weight)
        target = self.target or getattr(y, "name", None)
        if self._classifies() and labels.dtype.kind in "biuf" and not self.target:
            target = target if _numbered(data.schema, target) else (0, 1)
        columns = {name: _described(data.schema, name, self.bounds) for name in rows}
        ranged = target if isinstance(target, tuple | list) else None
        response = _TARGET
        while fold(response) in map(fold, rows):
            response += "_"
        columns[response] = _described(data.schema, "" if ranged else str(target), ranged)
        schema = Schema.from_dict({"unit": "row", "columns": columns})
        text = f"{response} ~ {self.terms or ' + '.join(f'`{name}`' for name in rows)}"
        numbers = labels * 1 if labels.dtype.kind == "b" else labels
        if self._classifies() and schema.column(response).numeric and set(numbers) - {0, 1}:
            raise InputError("A logistic model's labels must be 0 and 1. Nothing was spent.")
        table = read_table(rows.assign(**{response: numbers}), schema)
        terms: Terms = {"epsilon": self.epsilon, "delta": self.delta}
        plan = procedure_for(
            schema,
            text,
            family,
            CONFIDENCE,
            lambda meter, _, used: given_blocks(table, meter),
            {"formula": text, "family": family, "arrays": True},
            gaussian=data.offers_delta(terms),
        )
        terms |= {"purpose": self.purpose, "allocation": self.allocation}
        release = data.release(replace(plan, external=True, guarantee=GUARANTEE), **terms)
        self.release_, self.schema_, self.n_features_in_ = release, schema, rows.shape[1]
        self.intercept_ = release.params.get("Intercept", 0.0)
        self.coef_ = release.params.drop("Intercept", errors="ignore").to_numpy()
        if self._classifies():
            classes = np.array(schema.column(response).categories or (0, 1))
            self.classes_ = np.sort(
                classes.astype(labels.dtype) if labels.dtype.kind in "biuf" else classes
            )
            self._event = int(np.argsort(classes.astype(self.classes_.dtype))[1])
        return self

    @available_if(_classifies)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`, which are sorted."""
        chance = self._mean(X) if self._event else 1 - self._mean(X)
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> Any:
        if self._classifies():
            return self.classes_[(self.predict_proba(X)[:, 1] > 0.5).astype(int)]
        return self._mean(X)

    def score(self, X: Any, y: Any) -> float:
        """Accuracy, or R². On private rows it is exact, and so not protected."""
        return float((accuracy_score if self._classifies() else r2_score)(y, self.predict(X)))

    def _mean(self, X: Any) -> Any:
        check_is_fitted(self)
        return predicted(self.release_, self.schema_, _frame(X))


def _check_rows(X: Any, sample_weight: Any) -> None:
    if sample_weight is not None:
        raise InputError(f"{_REPEATED}. Nothing was spent.")
    if isinstance(X, pd.DataFrame) and X.reset_index(allow_duplicates=True).duplicated().any():
        raise InputError(
            f"{_REPEATED}. If rows with one index are different people, call "
            "`reset_index(drop=True)`. Nothing was spent."
        )


def _frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X):
        return X
    return pd.DataFrame(np.asarray(X.toarray() if issparse(X) else X, float)).add_prefix("x")


def _numbered(schema: Schema, name: Any) -> bool:
    return getattr(schema.columns.get(name), "numbered", False)


def _described(schema: Schema, name: str, bounds: Any) -> dict[str, Any]:
    if name in schema.columns:
        kept = {"type", "min", "max", "values", "other", "missing"}
        return schema.column(name).model_dump(include=kept, exclude_none=True) | {"nullable": True}
    if bounds is None:
        raise InputError(
            "Bounds cannot be taken from the data. Give `bounds=(low, high)` for features, and "
            "`target=` for y, unless they are named after columns of the schema. Nothing was spent."
        )
    return {"type": "float", "min": bounds[0], "max": bounds[1], "nullable": True}
