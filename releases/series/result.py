"""A released series, and its picture."""

from typing import TYPE_CHECKING

from dprelease.release import Release

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Series(Release, family="series"):
    """One row for each step and group, time slowest, with an interval from `low` to `high`."""

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.series.plot import draw

        draw(figure, self)


class LiveSeries(Series, family="series-stream"):
    """What a stream has published: one feed, or all so far."""

    def summary(self) -> str:
        record = self.record
        fed = f"; {record['fed']:,} of {record['horizon']:,} steps fed" if "fed" in record else ""
        return super().summary() + fed
