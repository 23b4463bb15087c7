"""Randomized response on every column of every row."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from dprelease import engines
from dprelease.dataset import Dataset
from dprelease.errors import BudgetExceeded, InputError
from dprelease.ledger import accounts
from dprelease.local.protocol import REPORT, answers, questions
from dprelease.mechanisms import Randomness
from dprelease.mechanisms.cost import Cost, Number, exact, exact_text
from dprelease.release import Release
from dprelease.release.terms import warn_if_large
from dprelease.schema import Schema
from dprelease.schema.published import as_published

GUARANTEE = (
    "local differential privacy: it hides each person's values, not who took part or how many did, "
    "and its epsilon comes on top of all that is spent from the central budget"
)


class Randomized(Release, family="randomized"):
    """One report per row, in random order. The record holds all that `estimate` needs."""

    def summary(self) -> str:
        return f"{len(self.table):,} reports at epsilon {self.record['epsilon']}, under {GUARANTEE}"


def randomize(
    data: Any,
    schema: Schema | None = None,
    *,
    epsilon: Number,
    columns: Sequence[str] | None = None,
    purpose: str | None = None,
) -> Randomized:
    """Randomize a registered data set, or a respondent's own rows.

    Each of the d columns is reported by randomized response at epsilon/d, so any two rows are
    within a factor e^epsilon for every report. A data set's local account is charged first.

    Parameters
    ----------
    data : Dataset, DataFrame or path
        A registered data set, or rows that come with `schema`.
    schema : Schema, optional
        The schema of rows that are not registered.
    epsilon : number
        The privacy loss for a whole row.
    columns : sequence of str, optional
        The columns to report, each as `COLUMN` or `COLUMN:BINS`. By default, all.
    purpose : str, optional
        The reason, for the ledger.

    Examples
    --------
    >>> import pandas as pd
    >>> from dprelease import Schema, local
    >>> smoker = {"type": "category", "values": ["no", "yes"]}
    >>> schema = Schema.from_dict({"unit": "row", "columns": {"smoker": smoker}})
    >>> reports = local.randomize(pd.DataFrame({"smoker": ["no", "yes"]}), schema, epsilon=2)
    >>> len(reports.table)
    2
    """
    if isinstance(data, Dataset) == (schema is not None):
        raise InputError("Give a registered data set, or else rows together with their schema.")
    schema = schema or data.schema
    schema.require_confirmed()
    if schema.unit.kind != "row" or schema.weight:
        raise InputError(
            "Local privacy needs one row for each person: `unit: row` and no `weight`."
        )
    if isinstance(data, Dataset) and data.predicate.text:
        raise InputError("Randomize every row: being selected would give a person's values away.")
    columns = [columns] if isinstance(columns, str) else list(columns or schema.columns)
    asked = questions(schema, columns, epsilon)
    warn_if_large(exact(epsilon))

    engine = data.snapshot.engine() if isinstance(data, Dataset) else engines.load(data, schema)
    truths = answers(engine, [question.axis for question in asked.values()])
    entry = (
        _charge(data, exact(epsilon), list(asked), purpose) if isinstance(data, Dataset) else None
    )

    order = np.argsort(Randomness().words(len(truths[0])))  # a file may be sorted by a value
    table = pd.DataFrame({REPORT: np.arange(1, len(order) + 1)})
    for (name, question), truth in zip(asked.items(), truths, strict=True):
        table[name] = question.axis.labels(question.response(truth[order]))
    published = as_published(schema, append_only=None).to_dict()
    published["columns"] = {name: published["columns"][name] for name in asked}
    record = {
        "entry": entry,
        "family": "randomized",
        "guarantee": GUARANTEE,
        "epsilon": exact_text(exact(epsilon)),
        "columns": columns,
        "schema": published,
    }
    return Randomized(table, record, schema)


def _charge(data: Dataset, epsilon: Fraction, columns: list[str], purpose: str | None) -> int:
    """Local epsilons add up, in an account of their own that has the same limit as the budget."""
    activity = (
        f"Every row's {', '.join(columns)} was randomized at local epsilon {exact_text(epsilon)}, "
        "which hides values, not who took part"
    )
    with data.snapshot.store.writing() as connection:
        limit = data.snapshot.account(connection).budget
        left = max(Fraction(0), limit.epsilon - accounts.local_spend(connection, data.name))
        if epsilon > left:
            raise BudgetExceeded(f"{data.name} (local)", Cost.pure(epsilon), left, limit)
        return accounts.note(
            connection, data.name, activity, purpose, local_epsilon=exact_text(epsilon)
        )
