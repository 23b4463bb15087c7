"""A series that is published a period at a time. `dprelease.streams` has the argument."""

from collections.abc import Sequence
from typing import Any, Unpack, cast

import numpy as np

from dprelease.curator import Ledger
from dprelease.dataset import Dataset
from dprelease.errors import InputError
from dprelease.release import Terms
from dprelease.releases.series.plan import make_plan
from dprelease.releases.series.request import Request, parse
from dprelease.releases.series.result import Series
from dprelease.releases.series.timeline import describe, step_of
from dprelease.runtime import spending
from dprelease.runtime.published_steps import Cells
from dprelease.streams import PaidStream, order_for


class Stream:
    """A paid stream. Its state is in the ledger, so any process can go on with it."""

    def __init__(self, paid: PaidStream) -> None:
        charge = paid.charge
        self._paid = paid
        self._request = parse(paid.schema, charge["method"], live=True, **charge["parameters"])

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
        fed, time = self._paid.fed(), self._request.time
        return time.labels(np.array([fed])).iloc[0] if fed < time.bins else None

    def feed(
        self, period: Any, data: Any = None, *, catch_up: bool = False, late_rows: bool = False
    ) -> Series:
        """Publish the step that holds `period`, for good. If it was fed before, return that answer.

        `data` becomes the data set's current version; by default its file is read again.
        `catch_up` also publishes, from `data`, any steps that were skipped. `late_rows` vouches
        that no earlier row was removed or altered, though some of the new ones are not the newest.
        """
        time = self._request.time
        step, fed = step_of(time, period), self._paid.fed()
        if step > fed and not catch_up:
            raise InputError(
                f"Stream {self.name!r} has not been fed {describe(time, range(fed, step))}. Feed "
                "that first, or bring its rows too and say --catch-up (catch_up=True). "
                "Nothing was published."
            )
        request = self._request
        cells = Cells(time, request.by, request.quantity)
        return cast(
            Series, self._paid.feed(step, data, request.advance, cells, late_rows=late_rows)
        )

    def so_far(self) -> Series:
        """All that has been published, at no cost."""
        return cast(Series, self._paid.so_far())


def open_stream(
    data: Dataset,
    time: str,
    *,
    every: str | int | None = None,
    start: Any = None,
    end: Any = None,
    by: str | Sequence[str] = (),
    sum: str | None = None,
    per_step: int | None = None,
    method: str = "auto",
    samples: int | None = None,
    drift: float | None = None,
    **terms: Unpack[Terms],
) -> Any:
    """Pay once for every step of the horizon, and return the `Stream`. It needs a `name`.

    The arguments are those of `series`. The same name and request reopen the stream at no cost.
    With `dry_run=True` this returns the price instead, as `series` does.
    """
    asked = {"every": every, "start": start, "end": end, "by": by, "sum": sum, "per_step": per_step}
    request = parse(
        data.schema, method, live=True, time=time, samples=samples, drift=drift, **asked
    )
    order = order_for(data, make_plan(data, request, terms), terms)
    history = _needs_history(request)
    _check_schema(request, history)
    if terms.get("dry_run"):
        return spending.preview(order)
    reads = [axis.column.name for axis in request.by] + [request.parameters["sum"]] * bool(sum)
    column, horizon = request.time.column.name, request.time.bins
    return Stream(
        PaidStream.open(order, horizon=horizon, time=column, reads=reads, history=history)
    )


def find_stream(ledger: Ledger, name: str | int) -> Stream:
    """An open stream, by its name or the number of its entry."""
    return Stream(PaidStream.find(ledger, name))


def _needs_history(request: Request) -> bool:
    """Whether a sum, or the limit to which the noise is scaled, spans more than one step."""
    unit, time = request.schema.unit, request.time
    if request.method.totals:
        return True
    if unit.column is None:
        return False
    if unit.time and request.schema.column(unit.time).name == time.column.name:
        inner_edges = time.starts(np.arange(1, time.bins))
        if np.isin(inner_edges, request.schema.period_edges or []).all():
            return False
    measured = request.options.get("samples", time.bins)
    return bool(request.per_step * measured > request.sensitivity.bound("l1"))


def _check_schema(request: Request, history: bool) -> None:
    schema = request.schema
    if schema.unit.ends:
        raise InputError("A graph cannot be a stream: one edge could come back in every period.")
    if history and schema.append_only is None:
        reason = "running totals span" if request.method.totals else "a unit's limit spans"
        raise InputError(
            f"As {reason} periods, each feed must bring the history so far. So that this can be "
            f"checked, add `append_only: {request.time.column.name}` to the schema and `update` "
            "the data set. Nothing was spent."
        )
