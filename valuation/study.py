"""The public half of valuing a data set: its columns, validation rows, method and settings."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dprelease.engines.base import Table
from dprelease.errors import InputError
from dprelease.packing import digest
from dprelease.schema import Schema, fold
from dprelease.valuation.checkpoints import Tally
from dprelease.valuation.grid import Grid, label_centres
from dprelease.valuation.guide import Guide, LinearGuide, best_guide
from dprelease.valuation.methods import choose
from dprelease.valuation.scoring import default_scoring
from dprelease.valuation.settings import Settings
from dprelease.valuation.surrogates import Surrogates
from dprelease.valuation.tables import Source, decoded, model_frame, taken
from dprelease.valuation.task import Task, Values, holdings_of
from dprelease.valuation.trusted.encoding import Encoder, Groups
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.trusted.statistics import Layout, nearest
from dprelease.valuation.tuning import steady_penalty
from dprelease.valuation.utilities import LinearUtility, Utility

MOST_VALIDATION_ROWS = 100_000
# Nobody has chosen a table's features for measuring distance, so most are only noise to it.
_STRETCH = 5.0
_ROWS_AT_ONCE = 65_536


class Study:
    """Nothing here reads the data set. Whatever can be refused is refused on construction."""

    def __init__(
        self,
        schema: Schema,
        *,
        target: str,
        validation: Any,
        by: str | None,
        method: str,
        options: Mapping[str, Any],
    ) -> None:
        self.settings = Settings.of({"stretch": _STRETCH, **options})
        for path in (self.settings.checkpoint, *self.settings.merge):
            if path and Path(path).exists():
                Tally.read(path)
        label = schema.column(target)
        self.groups = None if by is None else Groups(schema.column(by))
        if self.groups and self.groups.name == label.name:
            raise InputError("The target cannot also be the column that names the groups.")
        source = Source(validation, schema, "validation rows")
        barred = {fold(name) for name in (target, by, schema.unit.column) if name}
        features = [c for c in schema.columns.values() if fold(c.name) not in barred]
        features = [column for column in features if source.has(column)]
        if not features:
            raise InputError(
                "The validation rows share no feature with the schema. Give them the target and "
                f"some of the other columns: {', '.join(schema.columns)}."
            )
        self.columns = [*features, label]
        table = _one_per_copy(source.read(self.columns), label.name)
        self.encoder = Encoder(features, label, table)
        self.method = choose(method, self.settings, self.encoder.classes)
        self._table = taken(table, _standard_order(self.encoder.rows(table)))
        self._by_name = False
        self.validation = self.rows(self._table)
        if self.method.penalised and self.settings.model is None and "penalty" not in options:
            penalty = steady_penalty(self.validation, self.encoder.classes)
            self.settings = self.settings.model_copy(update={"penalty": penalty})
        self._try_model()

    @cached_property
    def layout(self) -> Layout[Grid]:
        """By row, the built-in model is best served by a guide of its own kind."""
        if not (self.groups or self.method.closed_form or self.settings.model is not None):
            return self.linear_layout(format_one=False)
        grid = Grid(self.validation, self.encoder.classes, self._guide[0])
        return self._laid_out(grid, digest(grid.donor_cells()))

    def linear_layout(self, *, format_one: bool) -> Layout[Grid]:
        rows, classes = self.validation, self.encoder.classes
        return self._laid_out(
            Grid(rows, classes, LinearGuide(rows, classes), format_one=format_one)
        )

    def donor_cells(self, state: Mapping[str, Any]) -> Array:
        """The validation rows' cells in a stored summary. Format 1 left them to be worked out."""
        if "cells" in state:
            return np.asarray(state["cells"])
        return self.linear_layout(format_one=True).grid.donor_cells()

    @cached_property
    def surrogates(self) -> Surrogates:
        centres = label_centres(self.validation, self.encoder.classes)
        bins = nearest(self.validation.labels[:, None], centres[:, None])
        return Surrogates(self.columns, self._table, bins, self.encoder.classes)

    @cached_property
    def digits(self) -> Array:
        """The order in which a summary asks for the columns' digits."""
        names, parts = self.encoder.names, self.encoder.parts
        owners = np.repeat([names.index(part.name) for part in parts], [p.width for p in parts])
        importances = np.bincount(owners.astype(int), self._guide[1], len(names) - 1)
        return self.surrogates.digits(np.append(importances, 0))

    @property
    def what_is_valued(self) -> str:
        if self.method.closed_form:
            summed = ", and a group's is the sum of its rows'" if self.groups else ""
            return f"for {self.method.name}'s own vote of neighbours{summed}; no model is fitted"
        game = self.settings.game()
        usual = default_scoring(self._trial, self.settings.model)
        scoring = (
            "accuracy by class" if self.method.name == "classwise" else game["scoring"] or usual
        )
        return f"for {game['model'] or 'the built-in linear model'}, scored by {scoring}"

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """All that shapes the result, for the ledger."""
        sampling = ("permutations", "tolerance", "sampling_seed")
        rows, parts = self.validation, self.encoder.parts
        return {
            "target": self.encoder.target.name,
            "by": self.groups.name if self.groups else None,
            "features": self.encoder.names[:-1],
            "validation_sha256": digest(([rows.features, rows.labels, rows.weights], parts)),
            "settings": self.settings.game() | {n: getattr(self.settings, n) for n in sampling},
        }

    def rows(self, table: Table, piece: slice = slice(None)) -> Examples:
        rows = self.encoder.rows(table, piece)
        if not self._by_name:
            return rows
        chosen = taken(table, np.arange(len(table))[piece])
        return replace(rows, frame=model_frame(chosen, self.columns[:-1]))

    def task(self, table: Table, groups: Array | None = None) -> Task:
        """The task on these rows. A surrogate's `groups` come apart from its table."""
        rows, holdings = self.rows(table), None
        rows = replace(rows, weights=rows.weights.astype(float))
        if self.groups:
            owners = self.groups.of(table) if groups is None else groups
            holdings = holdings_of(owners, len(self.groups.labels), rows.weights)
        return Task(rows, self.validation, self.encoder.classes, holdings, forgiving=True)

    def row_values(self, surrogate: Task, table: Table) -> Values:
        """Each row's value from the surrogate and that row alone."""
        if self.method.sampled or len(table) <= _ROWS_AT_ONCE:
            return self.method.values_out_of_sample(surrogate, self.rows(table), self.settings)
        starts = range(0, len(table), _ROWS_AT_ONCE)
        parts = (self.rows(table, slice(at, at + _ROWS_AT_ONCE)) for at in starts)
        found = (
            self.method.values_out_of_sample(surrogate, rows, self.settings).values
            for rows in parts
        )
        return Values(np.concatenate(list(found)))

    def group_table(self, found: Values) -> pd.DataFrame:
        labels = pd.Series(self.groups.labels if self.groups else [], name=self.parameters["by"])
        return with_values(labels.convert_dtypes().to_frame(), found)

    def rehearse(self) -> None:
        """Before a charge: vet the model, and try it on empty cells, which real rows may have."""
        if self.settings.model is not None or callable(self.settings.scoring):
            from dprelease.valuation.vetting import vet

            cells = decoded(self._table, self.columns)
            vet(self.settings.model, self.settings.scoring, self.columns, cells)
        nullable = [column.name for column in self.columns[:-1] if column.nullable]
        if not self._by_name:
            return
        if texts := [column.name for column in self.columns if column.textual]:
            warnings.warn(
                f"The model will see only those values of {', '.join(texts)} that the validation "
                "rows have, at any epsilon. List the values in the schema to let it see all.",
                stacklevel=2,
            )
        for name in nullable:
            gaps = self._table.nulls | {name: np.arange(len(self._table)) == 0}
            try:
                self.try_on(self.task(replace(self._table, nulls=gaps), 0 * self._table.unit))
            except Exception as error:
                raise InputError(
                    f"The schema lets {name!r} be empty, and the model fails on that. Add an "
                    f"imputer, or drop the column from the validation rows. It said: {error}"
                ) from None

    def try_on(self, task: Task, weights: Array | None = None) -> None:
        """Fit and score once, and let any error through."""
        weights = task.train.weights if weights is None else weights
        if not self.method.closed_form:
            self._strict(task).scores(weights[None])

    def notes_on_failures(self, task_of: Callable[[], Task]) -> list[str]:
        """Names the groups to which, alone, the user's model cannot be fitted."""
        if self.groups is None or self.settings.model is None:
            return []
        task, failed = task_of(), []
        utility = self._strict(task)
        for number, label in enumerate(self.groups.labels):
            try:
                utility.scores(task.groups[[number]].toarray())
            except Exception:
                failed.append(str(label))
        note = (
            f"The model could not be fitted to these groups alone: {', '.join(failed)}. Rows that "
            "it cannot be fitted to score as none do."
        )
        return [note] if failed else []

    @cached_property
    def _guide(self) -> tuple[Guide, Array]:
        identity = self.parameters["validation_sha256"]
        return _best_guide(_Validation(identity, self.encoder.classes, self.validation))

    @property
    def _trial(self) -> Task:
        return Task(self.validation, self.validation, self.encoder.classes)

    def _strict(self, task: Task) -> Utility:
        if self.settings.model is None:
            return LinearUtility(task, self.settings)
        from dprelease.valuation.estimators import EstimatorUtility

        return EstimatorUtility(replace(task, forgiving=False), self.settings)

    def _laid_out(self, grid: Grid, cells: str = "") -> Layout[Grid]:
        return Layout(self.encoder, grid, self.groups, self.parameters["validation_sha256"] + cells)

    def _try_model(self) -> None:
        """Fit to the validation rows, so that a model or scorer fails before it costs.

        A pipeline gets the columns by name if it asks for them, or cannot do without.
        """
        if hasattr(model := self.settings.model, "get_params"):
            from dprelease.valuation import frames

            self._by_name = frames.takes_named_columns(model)
            if frames.may_take_named_columns(model) and not self._by_name:
                with suppress(Exception):
                    return self.try_on(self._trial)
                self._by_name = True
            self.validation = self.rows(self._table)
        return self.try_on(self._trial)


@dataclass(frozen=True)
class _Validation:
    sha256: str
    classes: int
    rows: Examples = field(compare=False)


@lru_cache(maxsize=2)
def _best_guide(validation: _Validation) -> tuple[Guide, Array]:
    """Kept, since each owner's request would grow the same forests again."""
    return best_guide(validation.rows, validation.classes)


def with_values(players: pd.DataFrame, found: Values) -> pd.DataFrame:
    added = {"value": found.values + 0.0, "std_error": found.std_errors}
    frame = pd.DataFrame({name: cells for name, cells in added.items() if cells is not None})
    # An owner's rows may have a column that is itself called "value".
    clashing = {name: f"{name}_in_data" for name in frame.columns}
    return pd.concat([players.rename(columns=clashing).reset_index(drop=True), frame], axis=1)


def _one_per_copy(table: Table, target: str) -> Table:
    """The validation rows that have a target, each repeated as its weight says."""
    copies = np.where(table.nulls.get(target, False), 0, table.weight)
    if not 1 <= copies.sum(dtype=float) <= MOST_VALIDATION_ROWS:
        raise InputError(f"Give from 1 to {MOST_VALIDATION_ROWS:,} validation rows with a target.")
    return taken(table, np.repeat(np.arange(len(table)), copies))


def _standard_order(rows: Examples) -> Array:
    """A shuffle that is the same however the file was sorted, so that any stride is a sample."""
    return np.random.default_rng(0).permutation(np.lexsort([*rows.features.T, rows.labels]))
