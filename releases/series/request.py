"""The requests for a whole series and for a stream, and what each costs."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, TypeVar, cast

from pydantic import SkipValidation

from dprelease.dataset import Dataset
from dprelease.family import METHOD, Flag, Listed, Request, Whole, option, release_function
from dprelease.metering import Allowance
from dprelease.metering.rows import is_row_linear
from dprelease.release import Procedure, Release, Terms
from dprelease.release.terms import allowance_for
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.options import CONFIDENCE_LEVEL, Confidence
from dprelease.releases.series.design import COEFFICIENTS, SAMPLED_SHARE, Design, parse
from dprelease.releases.series.methods import METHODS
from dprelease.releases.series.result import LiveSeries, Series
from dprelease.releases.series.stream import Stream, check_schema, needs_history
from dprelease.releases.series.timeline import covered_by, make_timeline
from dprelease.runtime import spending
from dprelease.streams import PaidStream, order_for

T = TypeVar("T")
_TUNING = Flag(panel="Particular methods")
# Of the variance. Laplace noise smooths better than its variance says, and spends no delta.
GAUSSIAN_MUST_BE_BELOW = 0.7


class _StepsRequest(Request[T]):
    live: ClassVar[bool] = False

    time: str = option("A datetime, date or integer column.", kw_only=False, flag=Flag("COL"))
    every: SkipValidation[str | int | None] = option(
        "A step, such as 15min, 1h, week or month. Default: a day, or 1.",
        default=None,
        flag=Flag("STEP"),
    )
    start: Any = option("Default: the schema's min.", default=None, flag=Flag("TIME"))
    end: Any = option("Default: the schema's max.", default=None, flag=Flag("TIME"))
    by: Listed[str] | None = option("A series for each group.", default=(), flag=Flag("COL[:BINS]"))
    sum: str | None = option("Sum this, rather than count rows.", default=None, flag=Flag("COL"))
    per_step: Annotated[int | None, Whole(1)] = option(
        "The most rows that a unit keeps in one step.", default=None
    )
    method: str = option(METHOD, default="auto", flag=Flag("M"))
    confidence: Confidence = option(CONFIDENCE_LEVEL, default=CONFIDENCE)
    samples: Annotated[int | None, Whole(1)] = option(
        f"fast: the most steps to measure. Default: {SAMPLED_SHARE:.0%} of them.",
        default=None,
        flag=_TUNING,
    )
    drift: float | None = option(
        "fast, kalman: a step's usual change. Default: learnt.", default=None, flag=_TUNING
    )

    def design(self) -> Design:
        given = {key: getattr(self, key) for key in self.options()}
        return parse(self.data.schema, live=self.live, **given)

    def procedure(self) -> Procedure[Series]:
        return _procedure(self.data, self.design(), self.terms)


class SeriesRequest(_StepsRequest[Series]):
    """The number of rows, or the `sum` of a column, in every step of the column `time`.

    Examples
    --------
    >>> releases.series(visits, "day", every="week", by="clinic", epsilon=1).plot("weekly.png")
    """

    result = Series
    methods = METHODS

    coefficients: Annotated[int | None, Whole(1)] = option(
        f"dft: how many to keep. Default: {COEFFICIENTS}.", default=None, flag=_TUNING
    )

    def release(self) -> Series:
        if self.start is None and self.end is None:
            return super().release()
        time = make_timeline(self.data.schema.column(self.time), self.every, self.start, self.end)
        covered = self.data.where(covered_by(time))  # so that other times keep their budget
        return Request.release(self.model_copy(update={"data": covered}))


class StreamRequest(_StepsRequest[Any]):
    """Pay once for every step of the horizon, and return the `Stream`. It needs a `name`.

    The same name and request reopen the stream at no cost. A dry run returns the price instead.

    Examples
    --------
    >>> live = releases.open_stream(visits, "day", epsilon=1, name="live")
    >>> live.feed("2024-01-01", "first-day.csv")
    """

    result = LiveSeries
    live = True

    @classmethod
    def for_command(cls) -> type["StreamCommand"]:
        return StreamCommand

    def release(self) -> Any:
        design = self.design()
        order = order_for(self.data, self.procedure(), self.terms)
        history = needs_history(design)
        check_schema(design, history)
        if self.dry_run:
            return spending.preview(order)
        reads = [axis.column.name for axis in design.by] + [design.parameters["sum"]] * bool(
            self.sum
        )
        column, horizon = design.time.column.name, design.time.bins
        return Stream(
            PaidStream.open(order, horizon=horizon, time=column, reads=reads, history=history)
        )


series = release_function("series", SeriesRequest)
open_stream = release_function("open_stream", StreamRequest)


class StreamCommand(StreamRequest):
    @classmethod
    def has_picture(cls) -> bool:
        return False  # nothing is published yet

    def release(self) -> Release:
        opened = super().release()
        return cast(Release, opened if self.dry_run else opened.so_far())

    def remarks(self, release: Release) -> list[str]:
        whole = needs_history(self.design())
        rows = "all rows so far" if whole else "its own period's rows, or more"
        return [] if self.dry_run else [f"Each feed must bring {rows}."]


def _procedure(data: Dataset, design: Design, terms: Terms) -> Procedure[Series]:
    def expected_error(allowance: Allowance) -> dict[str, Any]:
        bound = allowance.noise(design.sensitivity).error_bound(design.confidence) * design.scale
        key = f"error_of_plain_noise_per_step_{100 * design.confidence:g}%"
        return {"steps": design.time.bins, key: bound}

    laplace: Procedure[Series] = Procedure(
        result=LiveSeries if design.live else Series,
        method=design.name,
        parameters=design.parameters,
        columns=design.columns,
        cells=design.time.bins,
        run=lambda meter, rows: design.advance(meter, rows, range(design.time.bins), {}),
        gaussian=terms.get("rho") is not None and not design.method.traits.pure,
        row_linear=is_row_linear(data.schema, [design.quantity], design.limits),
        expected_error=expected_error,
        guarantee=f"differential privacy at {_level_of(design)}",
    )
    if design.name != "auto" or laplace.gaussian or not data.offers_delta(terms):
        return laplace
    gaussian = replace(laplace, gaussian=True)
    laplace_variance, gaussian_variance = (
        allowance_for(each, terms, data.budget).noise(design.sensitivity).variance
        for each in (laplace, gaussian)
    )
    return gaussian if gaussian_variance < GAUSSIAN_MUST_BE_BELOW * laplace_variance else laplace


def _level_of(design: Design) -> str:
    unit = design.schema.unit
    if unit.kind in ("user", "node"):
        return f"user level, for one {unit.per} at a time" if unit.per else "user level"
    rows = design.schema.max_rows
    return "event level" if rows == 1 else f"user level, if nobody has over {rows} rows"
