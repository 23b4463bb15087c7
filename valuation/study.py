"""The public half of valuing a data set: its columns, validation rows, method and settings."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dprelease.engines.base import Table
from dprelease.errors import InputError
from dprelease.packing import digest
from dprelease.schema import Schema, fold
from dprelease.valuation.checkpoints import Tally
from dprelease.valuation.methods import choose
from dprelease.valuation.settings import Settings
from dprelease.valuation.summary import Grid
from dprelease.valuation.tables import Source
from dprelease.valuation.task import Task, Values, holdings_of
from dprelease.valuation.trusted.encoding import Encoder, Groups
from dprelease.valuation.trusted.examples import Array, Examples
from dprelease.valuation.trusted.statistics import Layout
from dprelease.valuation.tuning import steady_penalty
from dprelease.valuation.utilities import utility_of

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
        self.method = choose(method, self.settings)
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
        self.validation = _in_standard_order(self.encoder.rows(table))
        if self.method.penalised and self.settings.model is None and "penalty" not in options:
            penalty = steady_penalty(self.validation, self.encoder.classes)
            self.settings = self.settings.model_copy(update={"penalty": penalty})
        self._try_model()

    @cached_property
    def layout(self) -> Layout[Grid]:
        grid = Grid(self.validation, self.encoder.classes)
        return Layout(self.encoder, grid, self.groups, self.parameters["validation_sha256"])

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """All that shapes the result, for the ledger."""
        sampling = ("permutations", "tolerance", "sampling_seed")
        return {
            "target": self.encoder.target.name,
            "by": self.groups.name if self.groups else None,
            "features": self.encoder.names[:-1],
            "validation_sha256": digest((self.validation, self.encoder.parts)),
            "settings": self.settings.game() | {n: getattr(self.settings, n) for n in sampling},
        }

    def task(self, table: Table) -> Task:
        """The exact task on these rows."""
        rows, holdings = self.encoder.rows(table), None
        rows = Examples(rows.features, rows.labels, rows.weights.astype(float))
        if self.groups:
            holdings = holdings_of(self.groups.of(table), len(self.groups.labels), rows.weights)
        return Task(rows, self.validation, self.encoder.classes, holdings)

    def group_values(self, counts: Array, variance: float) -> Values:
        """Values of groups from their noisy counts alone."""
        grid = self.layout.grid
        if not self.method.closed_form:
            return self.method.values(grid.surrogate(counts, grouped=True), self.settings)
        pooled = grid.surrogate(counts.sum(axis=0)[None], grouped=False)
        per_row = (
            grid.spreading
            @ self.method.values_out_of_sample(pooled, grid.rows, self.settings).values
        )
        # The counts are used as they are, so that their noise averages out.
        error = np.sqrt(variance * per_row @ per_row)
        return Values(counts @ per_row, np.full(len(counts), error))

    def row_values(self, surrogate: Task, table: Table) -> Values:
        """Each row's value from the surrogate and that row alone."""
        if self.method.sampled or len(table) <= _ROWS_AT_ONCE:
            return self.method.values_out_of_sample(
                surrogate, self.encoder.rows(table), self.settings
            )
        starts = range(0, len(table), _ROWS_AT_ONCE)
        parts = (self.encoder.rows(table, slice(at, at + _ROWS_AT_ONCE)) for at in starts)
        found = (
            self.method.values_out_of_sample(surrogate, rows, self.settings).values
            for rows in parts
        )
        return Values(np.concatenate(list(found)))

    def group_table(self, found: Values) -> pd.DataFrame:
        labels = pd.Series(self.groups.labels if self.groups else [], name=self.parameters["by"])
        return with_values(labels.convert_dtypes().to_frame(), found)

    def _try_model(self) -> None:
        """Fit once to the validation rows, so that a model or scorer fails before it costs."""
        if self.method.closed_form:
            return
        task = Task(self.validation, self.validation, self.encoder.classes)
        weights: list[Array] = [np.ones(len(self.validation))]
        if self.method.name == "tmc" and not self.groups:
            # The smallest coalition that an estimator will meet, with the two extreme labels.
            fewest, order = max(self.settings.min_rows, 2), np.argsort(self.validation.labels)
            weights.append(np.isin(np.arange(len(order)), np.roll(order, 1)[:fewest]) * 1.0)
        utility_of(task, self.settings).scores(np.array(weights))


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
    kept = np.repeat(np.arange(len(table)), copies)
    return Table(
        {name: cells[kept] for name, cells in table.columns.items()},
        {name: flags[kept] for name, flags in table.nulls.items()},
        np.arange(len(kept)),
        np.ones(len(kept), dtype=np.int64),
        table.position[kept],
    )


def _in_standard_order(rows: Examples) -> Examples:
    """A shuffle that is the same however the file was sorted, so that any stride is a sample."""
    ordered = np.lexsort([*rows.features.T, rows.labels])
    return rows[np.random.default_rng(0).permutation(ordered)]
