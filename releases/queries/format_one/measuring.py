"""A measurement that begins with the answers in a journal of format 1."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from dprelease.engines.base import Limits, RowCount, UnitCount
from dprelease.errors import InputError
from dprelease.mechanisms import ThresholdedKeys
from dprelease.metering import Asked, Keyed, Meter, Rows
from dprelease.metering.rows import sum_sensitivity
from dprelease.metering.unit_totals import Grouped, QueryRows
from dprelease.releases.common.keys import key_limits
from dprelease.releases.queries.blocks import DEGREES, Block, Range
from dprelease.releases.queries.design import Design
from dprelease.releases.queries.estimates import Draw
from dprelease.releases.queries.format_one import values
from dprelease.releases.queries.format_one.groups import Groups
from dprelease.releases.queries.format_one.pieces import Domain, Unrecognised
from dprelease.releases.queries.format_one.questions import Questions
from dprelease.releases.queries.format_one.values import Value
from dprelease.releases.queries.measuring import Measuring, Sums
from dprelease.releases.queries.statement import Statement
from dprelease.schema.axes import OUTSIDE
from dprelease.sql.aggregates import Aggregate
from dprelease.sql.steps import inlined
from dprelease.sql.terms import Term

Layout = dict[Block, Value | None]
Numbers = Callable[[Term], Value]


class FormatOneMeasuring(Measuring):
    """`asked` is `max_groups` and `max_rows_per_group`, as they were given."""

    def __init__(
        self,
        statement: Statement,
        rows: Rows,
        asked: Sequence[int | None],
        design: Design,
        *terms: Any,
    ) -> None:
        super().__init__(design, *terms)
        self._rows, limits = rows, (n and min(n, rows.schema.max_rows) for n in asked)
        self._limits = Limits(*limits) if design.setting.limits else None
        self._domain = Domain(statement)
        self._draws: list[Draw] = []
        self._cells: list[np.ndarray] = []

    def _find_keys(self, meter: Meter, source: QueryRows) -> tuple[Keyed, ThresholdedKeys]:
        # Whether the keys took the whole charge was settled when it was made.
        self._share_out(Fraction(bool(meter.left), sum(b.shares for b in self._design.blocks) or 1))
        schema, limits = self._rows.schema, self._limits
        keys = [
            inlined(self._setting.measurement.keys[at]) for at in self._setting.grouping.unlisted
        ]
        if any(key.op != "leaf" or key.column is None for key in keys):
            return super()._find_keys(meter, source)
        columns = [key.column for key in keys]
        if self._each or not self._design.blocks:
            limits = key_limits(schema, columns, meter.allowance, most=self._setting.limits.groups)
        counted = UnitCount() if schema.unit.column else RowCount()
        bound = sum_sensitivity(schema, counted, columns, limits)
        return meter.keys(self._rows.keys(columns, limits), 1), meter.allowance.threshold(bound)

    def _grouped(self, meter: Meter, table: pa.Table) -> Grouped:
        with suppress(Unrecognised, InputError, pa.ArrowException):
            groups = Groups(self._domain, self._setting, table)
            number = cache(partial(values.number, domain=self._domain, groups=groups.planned))
            presence = cache(partial(values.presence, domain=self._domain, groups=groups.planned))
            for layout in self._layouts(number, presence) if self._each else ():
                if self._recall(meter, groups, layout, number):
                    break
        return super()._grouped(meter, table)

    def _sums(self, meter: Meter, source: QueryRows, rows: Grouped) -> Sums:
        rest = super()._sums(meter, source, rows)
        return Sums(self._draws + rest.draws, self._cells + rest.cells, rest.bounds)

    def _layouts(
        self, number: Numbers, presence: Callable[[Term], Value | None]
    ) -> Iterator[Layout]:
        """The blocks in the order of their draws: with moments, and then with plain sums."""
        kinds: dict[tuple[Term, bool], set[str]] = {}
        counted, summed = False, {a.args for a in self._aggregates if DEGREES.get(a.kind)}
        for a in (a for a in self._aggregates if a.kind in DEGREES):
            if a.kind == "count" and not (a.args and presence(a.args[0])):
                counted = True
                if a.args in summed and number(a.args[0]).nullable:
                    raise Unrecognised  # LEAST kept a null in a sum, but not in a count
            else:
                kinds.setdefault((a.args[0], a.kind == "count"), set()).add(a.kind)
        for plain in (False, True):
            layout: Layout = {}
            for (term, counts), own in kinds.items():
                value: Any = presence(term) if counts else number(term)
                degree, nulls = max(map(DEGREES.__getitem__, own)), counted and value.nullable
                block = Block("moments", (term,), degree, nulls, counted or not value.nullable)
                layout[Block("sum", (term,)) if plain and own == {"sum"} else block] = value
            if counted and not any(block.counts_rows for block in layout):
                layout[Block("moments", counts_rows=True)] = None
            yield layout | {b: None for b in self._design.blocks if b.form == "distinct"}

    def _recall(self, meter: Meter, groups: Groups, layout: Layout, number: Numbers) -> bool:
        """If the journal has this layout, take its answers and leave the rest to be measured."""
        questions = Questions(self._rows.schema, groups, self._limits)
        levels = self._levels()
        each = Fraction(1, len(layout) + len(levels))
        asked: list[Asked] = [questions.sums(*block, each) for block in layout.items()]
        for a in levels:
            asked += questions.quantile(number(a.args[0]), a.level, each, meter.allowance)
        answers = meter.recall(asked)
        if not answers:
            return False
        for (block, value), question, cells in zip(layout.items(), asked, answers, strict=False):
            noise = meter.allowance.noise(question.sensitivity, each)
            self._draws.append(Draw(block, noise, _unit(block, value)))
            self.notes += value.notes if value else ()
            held = cells[groups.places].astype(float)
            self._cells.append(np.where(groups.places[:, None] == OUTSIDE, 0, held))
        for a, at in zip(levels, range(len(layout), len(answers), 3), strict=False):
            grid = questions.grid(number(a.args[0]))
            self._selected[a] = grid.values(answers[at : at + 3], groups.places)
        rest = [*layout][len(answers) :] + [b for b in self._design.blocks if b.form == "quantile"]
        # Shares were equal, with none to spare for a range that today's method would search for.
        open_ended = [term for term, held in self._ranges.items() if math.isinf(held.magnitude)]
        known = {t: Range(number(t).low, number(t).high, number(t).whole) for t in open_ended}
        self._design = replace(self._design, blocks=rest, narrows=False, known_ranges=known)
        self._ranges |= known
        self._quantile_ranges |= known
        self._share_out(each)
        for block, value in list(layout.items())[: len(answers)]:
            if value and block.degree:
                first, last = (end * value.step for end in value.span)
                self._ranges[block.terms[0]] = Range(first, last, value.whole)
        return True

    def _levels(self) -> list[Aggregate]:
        """The quantiles in the order of their draws."""
        asked = sorted((a for a in self._aggregates if a.kind == "quantile"), key=lambda a: a.level)
        return [a for of in dict.fromkeys(a.args for a in asked) for a in asked if a.args == of]


def _unit(block: Block, value: Value | None) -> float:
    """What 1 in a cell stands for."""
    if value is None or block.form == "sum":
        return value.step if value else 1
    first, last = value.span
    return float(1 / (last - first) ** block.degree)
