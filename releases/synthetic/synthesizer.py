"""A fitted model with its bins: all that is needed to draw rows, and all of it public."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from dprelease.engines.base import Table
from dprelease.predicate import Predicate, parse_rule
from dprelease.releases.synthetic.derived import derivations
from dprelease.releases.synthetic.graphical.network import Conditional, Network
from dprelease.releases.synthetic.hints import breaks, possible_rows, rows_at
from dprelease.releases.synthetic.methods.copula import Copula
from dprelease.releases.synthetic.trusted import scales
from dprelease.releases.synthetic.trusted.bins import Bins, table_of
from dprelease.releases.synthetic.trusted.domain import Domain
from dprelease.schema import Column, Schema
from dprelease.schema.values import decode

_BATCH = 2**16
_LEAST_REDRAW = 1024
_REDRAWS = 20
_SCALES: dict[str, Callable[..., scales.Scale]] = {
    "whole": scales.WholeScale,
    "category": scales.CategoryScale,
    "decimal": scales.DecimalScale,
    "time": scales.TimeScale,
    "clock": scales.ClockScale,
    "text": scales.TextScale,
}


@dataclass(frozen=True)
class Synthesizer:
    bins: Sequence[Bins]
    model: Network | Copula
    impossible: Sequence[Predicate]
    centres: bool

    @property
    def columns(self) -> list[Column]:
        return list({bins.scale.column.name: bins.scale.column for bins in self.bins}.values())

    def draw(
        self, count: int, random: np.random.Generator, progress: Callable[[float], None]
    ) -> pd.DataFrame:
        values: dict[str, Any] = {}
        nulls = {column.name: np.zeros(count, dtype=bool) for column in self.columns}
        for start in range(0, count, _BATCH):
            batch = self._possible(min(_BATCH, count - start), random)
            for name, part in batch.columns.items():
                if name not in values:
                    values[name] = np.empty(count, dtype=part.dtype)
                values[name][start : start + _BATCH] = part
                nulls[name][start : start + _BATCH] = batch.nulls[name]
            progress((start + len(batch)) / count)
        decoded = {c.name: decode(c, values.pop(c.name), nulls[c.name]) for c in self.columns}
        return pd.DataFrame(decoded, copy=False)

    def _rows(self, count: int, random: np.random.Generator) -> Table:
        codes = self.model.sample(count, random)[: len(self.bins)]
        table = table_of(self.bins, codes, random, centres=self.centres)
        for derivation in derivations(self.columns):
            derivation.apply(table)
        return table

    def _possible(self, count: int, random: np.random.Generator) -> Table:
        """Rows that break no rule: any that do are replaced by new draws that do not.

        If the model gives next to none, rows made up from the schema are the last resort.
        """
        table = self._rows(count, random)
        broken = np.flatnonzero(breaks(table, self.impossible))
        for _ in range(_REDRAWS):
            if not len(broken):
                return table
            fresh = self._rows(max(2 * len(broken), _LEAST_REDRAW), random)
            good = np.flatnonzero(~breaks(fresh, self.impossible))[: len(broken)]
            _replace(table, broken[: len(good)], rows_at(fresh, good))
            broken = broken[len(good) :]
        good = np.setdiff1d(np.arange(count), broken)
        spare = rows_at(table, good) if len(good) else possible_rows(self.columns, self.impossible)
        _replace(table, broken, rows_at(spare, random.integers(len(spare), size=len(broken))))
        return table

    def to_plain(self) -> dict[str, Any]:
        """Plain values and arrays, from which `from_plain` rebuilds this."""
        kinds = {make: kind for kind, make in _SCALES.items()}
        schema = Schema.from_dict({"unit": "row", "columns": {c.name: c for c in self.columns}})
        return {
            "schema": schema.to_dict(),
            "bins": [
                (kinds[type(b.scale)], b.scale.column.name, _fields(b.scale)[1:], b.starts)
                for b in self.bins
            ],
            "model": _plain_model(self.model),
            "impossible": [rule.text for rule in self.impossible],
            "centres": self.centres,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        schema = Schema.from_dict(plain["schema"])
        bins = [
            Bins(_SCALES[kind](schema.column(name), *settings), starts)
            for kind, name, settings, starts in plain["bins"]
        ]
        rules = [parse_rule(text, schema) for text in plain["impossible"]]
        return cls(bins, _model(plain["model"]), rules, plain["centres"])


def _replace(table: Table, positions: Any, rows: Table) -> None:
    for name in table.columns:
        table.columns[name][positions] = rows.columns[name]
        table.nulls[name][positions] = rows.nulls[name]


def _fields(value: Any) -> list[Any]:
    return [getattr(value, field.name) for field in dataclasses.fields(value)]


def _plain_model(model: Network | Copula) -> dict[str, Any]:
    if isinstance(model, Copula):
        return {"copula": _fields(model)}
    return {"levels": model.domain.levels, "conditionals": list(map(_fields, model.conditionals))}


def _model(plain: dict[str, Any]) -> Network | Copula:
    if "copula" in plain:
        return Copula(*plain["copula"])
    return Network(Domain(plain["levels"]), [Conditional(*step) for step in plain["conditionals"]])
