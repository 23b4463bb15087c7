"""A series that is published a period at a time. `dprelease.streams` has the argument."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from dprelease.curator import Ledger
from dprelease.errors import InputError
from dprelease.metering import Meter, Rows
from dprelease.release import Output
from dprelease.releases.series.design import Design, parse
from dprelease.releases.series.result import Series
from dprelease.releases.series.timeline import describe, step_of
from dprelease.runtime.published_steps import Cells
from dprelease.streams import PaidStream


class Stream:
    """A paid stream. Its state is in the ledger, so any process can go on with it."""

    def __init__(self, paid: PaidStream) -> None:
        charge = paid.charge
        self._paid = paid
        self._design = parse(paid.schema, charge["method"], live=True, **charge["parameters"])

    def __repr__(self) -> str:
        return f"<Stream {self.name!r} of {self.dataset!r}>"

    @property
    def dataset(self) -> str:
        return str(self._paid.charge["dataset"])

    @property
    def name(self) -> str:
        return str(self._paid.charge["name"])

    @property
    def needs_history(self) -> bool:
        """Whether each feed must bring all rows so far, and not only those of its period."""
        return bool(self._paid.charge["history"])

    @property
    def next_period(self) -> Any:
        """The start of the first step that is not yet published, or None after the last."""
        fed, time = self._paid.fed(), self._design.time
        return time.labels(np.array([fed])).iloc[0] if fed < time.bins else None

    def feed(
        self, period: Any, data: Any = None, *, catch_up: bool = False, late_rows: bool = False
    ) -> Series:
        """Publish the step that holds `period`, for good. If it was fed before, return that answer.

        `data` becomes the data set's current version; by default its file is read again.
        `catch_up` also publishes, from `data`, any steps that were skipped. `late_rows` vouches
        that no earlier row was removed or altered, though some of the new ones are not the newest.
        """
        time = self._design.time
        step, fed = step_of(time, period), self._paid.fed()
        if step > fed and not catch_up:
            raise InputError(
                f"Stream {self.name!r} has not been fed {describe(time, range(fed, step))}. Feed "
                "that first, or bring its rows too and say --catch-up (catch_up=True). "
                "Nothing was published."
            )
        design = self._design
        cells = Cells(time, design.by, design.quantity)
        return cast(Series, self._paid.feed(step, data, self._advance, cells, late_rows=late_rows))

    def _advance(self, meter: Meter, rows: Rows, steps: range, state: dict[str, Any]) -> Output:
        """Every feed has the columns that the stream was opened with."""
        output = self._design.advance(meter, rows, steps, state)
        return replace(output, table=output.table[self._paid.charge["columns"]])

    def so_far(self) -> Series:
        """All that has been published, at no cost."""
        return cast(Series, self._paid.so_far())


def find_stream(ledger: Ledger, name: str | int) -> Stream:
    """An open stream, at no cost.

    Parameters
    ----------
    ledger
        The one that it was paid from.
    name
        Its name, or the number of its entry.

    Examples
    --------
    >>> releases.find_stream(ledger, "live").feed("2024-01-02")
    """
    return Stream(PaidStream.find(ledger, name))


def needs_history(design: Design) -> bool:
    """Whether a sum, or the limit to which the noise is scaled, spans more than one step."""
    unit, time = design.schema.unit, design.time
    if design.method.traits.totals:
        return True
    if unit.column is None:
        return False
    if unit.time and design.schema.column(unit.time).name == time.column.name:
        inner_edges = time.starts(np.arange(1, time.bins))
        if np.isin(inner_edges, design.schema.period_edges or []).all():
            return False
    measured = design.options.get("samples", time.bins)
    return bool(design.per_step * measured > design.sensitivity.bound("l1"))


def check_schema(design: Design, history: bool) -> None:
    schema = design.schema
    if schema.unit.ends:
        raise InputError("A graph cannot be a stream: one edge could come back in every period.")
    if history and schema.append_only is None:
        reason = "running totals span" if design.method.traits.totals else "a unit's limit spans"
        raise InputError(
            f"As {reason} periods, each feed must bring the history so far. So that this can be "
            f"checked, add `append_only: {design.time.column.name}` to the schema and `update` "
            "the data set. Nothing was spent."
        )
