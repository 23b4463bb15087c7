"""What `query` and `bounds` return."""

from typing import TYPE_CHECKING

from dprelease.release import Release

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class QueryResult(Release, family="query"):
    """The selected columns, then `<name>_low` and `<name>_high` for each noisy one."""

    weighted = True

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.queries.plot import draw_result

        draw_result(figure, self.table, self.record, self.schema)


class Bounds(Release, family="query-bounds"):
    """A row for each column: `column`, `min` and `max`, which are empty if too few were seen."""
