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
from dprelease.releases.synthetic.drawing import table_of
from dprelease.releases.synthetic.graphical.network import Conditional, Network
from dprelease.releases.synthetic.graphical.pool import Pool
from dprelease.releases.synthetic.heaps import Heaps
from dprelease.releases.synthetic.hints import breaks, possible_rows, rows_at
from dprelease.releases.synthetic.methods.copula import Copula
from dprelease.releases.synthetic.trusted import scales
from dprelease.releases.synthetic.trusted.bins import Bins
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
    "weekday": scales.WeekdayScale,
    "gap": scales.GapScale,
    "text": scales.TextScale,
}


@dataclass(frozen=True)
class Synthesizer:
    bins: Sequence[Bins]
    model: Network | Pool | Copula
    impossible: Sequence[Predicate]
    centres: bool
    heaps: Sequence[Heaps] = ()  # for each of the bins
    ruled: Sequence[tuple[str, str]] = ()  # the columns between which rules were found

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
        table = table_of(self.bins, codes, random, self.heaps, centres=self.centres)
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
                (kinds[type(b.scale)], b.scale.column.name, _settings(b.scale), b.starts)
                for b in self.bins
            ],
            "model": _plain_model(self.model),
            "impossible": [rule.text for rule in self.impossible],
            "centres": self.centres,
            "heaps": list(self.heaps),
            "ruled": list(self.ruled),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        schema = Schema.from_dict(plain["schema"])
        bins = [
            Bins(_scale(schema, kind, name, settings), starts)
            for kind, name, settings, starts in plain["bins"]
        ]
        rules = [parse_rule(text, schema) for text in plain["impossible"]]
        found = plain.get("heaps", ()), plain.get("ruled", ())  # format 1 has neither
        return cls(bins, _model(plain["model"]), rules, plain["centres"], *found)


def _replace(table: Table, positions: Any, rows: Table) -> None:
    for name in table.columns:
        table.columns[name][positions] = rows.columns[name]
        table.nulls[name][positions] = rows.nulls[name]


def _fields(value: Any) -> list[Any]:
    return [getattr(value, field.name) for field in dataclasses.fields(value)]


def _settings(scale: scales.Scale) -> list[Any]:
    """Its fields but the column. A gap's anchor goes by its name."""
    if isinstance(scale, scales.GapScale):
        return [scale.step, scale.anchor.name]
    return _fields(scale)[1:]


def _scale(schema: Schema, kind: str, name: str, settings: Sequence[Any]) -> scales.Scale:
    if kind == "gap":
        settings = [settings[0], schema.column(settings[1])]
    return _SCALES[kind](schema.column(name), *settings)


def _plain_model(model: Network | Pool | Copula) -> dict[str, Any]:
    if isinstance(model, Copula):
        return {"copula": _fields(model)}
    if isinstance(model, Pool):
        return {
            "levels": model.domain.levels,
            "pool": model.codes,
            "potentials": list(model.potentials.items()),
            "afterwards": list(map(_fields, model.afterwards)),
        }
    return {"levels": model.domain.levels, "conditionals": list(map(_fields, model.conditionals))}


def _model(plain: dict[str, Any]) -> Network | Pool | Copula:
    if "copula" in plain:
        return Copula(*plain["copula"])
    if "pool" in plain:
        steps = [Conditional(*step) for step in plain["afterwards"]]
        return Pool(Domain(plain["levels"]), plain["pool"], dict(plain["potentials"]), steps)
    return Network(Domain(plain["levels"]), [Conditional(*step) for step in plain["conditionals"]])
