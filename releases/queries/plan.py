"""How a whole query spends its epsilon, and its run from private rows to the result table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import pyarrow as pa

from dprelease.errors import InputError
from dprelease.metering import Allowance, Meter, Rows, unit_totals
from dprelease.release import Output
from dprelease.releases.queries import output
from dprelease.releases.queries.design import Design
from dprelease.releases.queries.measuring import Measuring
from dprelease.releases.queries.statement import Statement
from dprelease.sql.aggregates import Aggregate
from dprelease.sql.results import Measurement
from dprelease.sql.tables import Table, as_held


@dataclass(frozen=True, eq=False)
class QueryPlan:
    """Each block and each quantile gets an equal share. Finding keys takes half, or all."""

    statement: Statement
    designs: Sequence[Design]
    confidence: float
    asked_limits: tuple[int | None, int | None]

    @property
    def aggregates(self) -> list[Aggregate]:
        return [a for measurement in self.statement.measurements for a in measurement.aggregates]

    @property
    def keys(self) -> Fraction:
        """The share of epsilon that finds keys."""
        if not any(design.setting.grouping.unlisted for design in self.designs):
            return Fraction(0)
        return (
            Fraction(1)
            if all(
                design.only_keys and (len(self.designs) == 1 or not design.blocks)
                for design in self.designs
            )
            else Fraction(1, 2)
        )

    def foresee(self, allowance: Allowance) -> list[tuple[float, bool]]:
        """`Measuring.foresee`, for each of `aggregates`."""
        return [margin for part in self._parts() for margin in part.foresee(allowance)]

    def key_threshold(self, allowance: Allowance) -> int:
        finding = (d for d in self.designs if d.setting.grouping.unlisted)
        return max(d.thresholding(allowance, self._key_share).threshold for d in finding)

    def rehearse(self, rows: Rows) -> None:
        made_up = partial(_noisy_rows, output.made_up)
        with unit_totals.opened(rows, self.statement.degree, made_up) as source:
            for measurement in self.statement.measurements:
                terms = [term for aggregate in measurement.aggregates for term in aggregate.args]
                source.rehearse(measurement.rows.step, [*measurement.keys, *terms])

    def run(self, meter: Meter, rows: Rows) -> Output:
        statement, parts = self.statement, self._parts()
        if meter.resumes_format_one:
            from dprelease.releases.queries.format_one import FormatOneMeasuring  # seldom needed

            parts = self._parts(partial(FormatOneMeasuring, statement, rows, self.asked_limits))
        noisy: dict[Measurement, pa.Table] = {}
        noisy_rows = partial(_noisy_rows, noisy.__getitem__)
        with unit_totals.opened(rows, statement.degree, noisy_rows) as source:
            for measurement, part in zip(statement.measurements, parts, strict=True):
                noisy[measurement] = part.run(meter, source)
        notes = [*statement.notes, *(note for part in parts for note in part.notes)]
        try:
            table = output.tabulate(statement.result, statement.result.run(noisy.__getitem__))
        except InputError as error:  # the charge stands, so what it bought is handed over
            table = output.measured_figures(noisy)
            notes.append(f"{error} So these are the noisy aggregates themselves.")
        details: dict[str, Any] = {"notes": list(dict.fromkeys(notes))}
        if bounds := [bound for part in parts for bound in part.bounds]:
            details["bounds"] = bounds
        if labelled := statement.labelled:
            details["labelled"] = labelled
        return Output(table, details)

    @property
    def _key_share(self) -> Fraction:
        return Fraction(1, sum(bool(d.setting.grouping.unlisted) for d in self.designs) or 1)

    def _parts(self, measuring: Callable[..., Measuring] = Measuring) -> list[Measuring]:
        shares = sum(block.shares for design in self.designs for block in design.blocks)
        each = Fraction(self.keys < 1, shares or 1)
        return [
            measuring(design, each, self._key_share, self.confidence) for design in self.designs
        ]


def _noisy_rows(noisy: Callable[[Measurement], pa.Table], table: Table) -> pa.Table:
    found = table.result.run(noisy).select(range(len(table.fields)))
    return as_held(found, [field.kind for field in table.fields])
