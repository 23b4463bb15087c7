"""What valuing a data set returns: a release that may be published, or values that may not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dprelease.release import Release
from dprelease.release.captions import add_title

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dprelease.valuation.plot import Evidence


@dataclass(frozen=True, eq=False, repr=False)
class Valuation(Release, family="valuation"):
    """The values of groups, or the summary from which each row's owner can compute theirs."""

    evidence: Callable[[], Evidence] | None = None
    """What the picture shows. A release fetched by `show` has no validation rows, so lacks it."""

    def summary(self) -> str:
        """A valuation has one of two guarantees, so even the usual one is named."""
        text, named = super().summary(), f"guarantee: {self.record['guarantee']}"
        return text if named in text else f"{text}; {named}"

    def _draw(self, figure: Figure) -> None:
        from dprelease.valuation import plot

        if self.evidence is None:
            plot.draw_table(figure, self.table, self.schema)
            add_title(figure, "Data values", self.record)
        else:
            plot.draw(figure, self.evidence(), self.schema)


@dataclass(frozen=True, eq=False, repr=False)
class PrivateValues(Valuation, family="valuation-private"):
    """Values that are NOT FOR PUBLICATION, and that the ledger does not store."""

    release: Valuation | None = None
    """The summary that they were computed from. Exact values have none."""

    def summary(self) -> str:
        record = self.record
        source = f"exact {record['method']} values, noted in the ledger as entry {record['entry']}"
        return f"{self.release.summary() if self.release else source}.\n{record['private']}"
