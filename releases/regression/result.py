"""A fitted regression as users hold it."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from dprelease.engines.scanning import table_of
from dprelease.errors import InputError
from dprelease.glm.design import Floats, mean_response
from dprelease.release import Release
from dprelease.releases.regression.formula import parse
from dprelease.schema import Schema, fold

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ["term", "estimate", "std_error", "low", "high"]


class Regression(Release, family="regression"):
    """`table` has a row for each coefficient."""

    @property
    def params(self) -> pd.Series:
        """The estimates, by term."""
        return self.table.set_index("term")["estimate"]

    @property
    def covariance(self) -> pd.DataFrame:
        """Of the estimates, for contrasts and joint tests."""
        terms = self.table["term"]
        return pd.DataFrame(self.state["covariance"], index=terms, columns=terms)

    def predict(self, rows: pd.DataFrame) -> Floats:
        """Each row's expected response: for a logistic model, a probability.

        Numbers are clamped to the schema's bounds. A row with a missing value gets NaN.
        """
        if self.order is not None:
            raise InputError("A dry run has nothing to predict with.")
        if self.record["parameters"].get("arrays"):
            raise InputError(
                "This model was fitted on your own arrays. Predict with its estimator."
            )
        return predicted(self, self.schema, rows)

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.regression.plot import draw

        draw(self, figure)

    def __repr__(self) -> str:
        if self.order is not None:
            return super().__repr__()
        record, table = self.record, self.table.set_index("term").rename_axis(None)
        score, tail = table["estimate"] / table["std_error"], (1 - record["confidence"]) / 2
        shown = {
            "coef": table["estimate"].map("{:.4g}".format),
            "std err": table["std_error"].map("{:.3g}".format),
            "z": score.map("{:.2f}".format),
            "P>|z|": (2 * ndtr(-score.abs())).map("{:.3f}".format),
            f"[{tail:g}": table["low"].map("{:.4g}".format),
            f"{1 - tail:g}]": table["high"].map("{:.4g}".format),
        }
        heading = (
            f"{record['parameters']['family'].capitalize()} regression of {record['response']}, "
            f"on about {record['records']:,} {'units' if self.schema.unit.column else 'rows'}"
        )
        body = pd.DataFrame(shown).to_string(col_space=9)
        return "\n".join([self.summary(), heading, body, *record["notes"]])


def predicted(fit: Release, schema: Schema, rows: pd.DataFrame) -> Floats:
    parameters = fit.record["parameters"]
    formula, given = parse(parameters["formula"], schema), {fold(str(name)): name for name in rows}
    columns = {"": np.zeros(len(rows))}
    for name in formula.inputs:
        if fold(name) not in given:
            raise InputError(f"The rows need a column {name!r}.")
        columns[name] = _typed(schema.column(name), rows[given[fold(name)]])
    with np.errstate(all="ignore"):
        terms, _, offset, usable = formula.predictors(table_of(columns))
        mean = mean_response(
            parameters["family"], fit.table["estimate"].to_numpy() @ terms + offset
        )
    return np.where(usable, mean, np.nan)


def _typed(column: Any, cells: pd.Series) -> Floats:
    """Clamped numbers, or a category's codes, with NaN for what is missing."""
    missing = {"", *map(fold, column.missing)}
    if not column.listed:
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        marks = pd.to_numeric(pd.Series(list(missing)), errors="coerce").dropna()
        return np.where(np.isin(numbers, marks), np.nan, numbers.clip(column.low, column.high))
    places, values = pd.factorize(cells)
    other = column.codes[fold(column.other)] if column.other else np.nan
    texts = [fold(str(v).removesuffix(".0") if isinstance(v, float) else str(v)) for v in values]
    codes = [np.nan if text in missing else column.codes.get(text, other) for text in texts]
    return np.array([*codes, np.nan], dtype=float)[places]  # type: ignore[no-any-return]
