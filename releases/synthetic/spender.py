"""The meter, with the public arithmetic that plans share when they divide a budget."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from dprelease.metering import Meter
from dprelease.releases.synthetic.trusted import statistics


@dataclass(frozen=True)
class Spender:
    meter: Meter
    max_rows: int

    def deviation(self, share: Fraction) -> float:
        """Of the noise on each count of a histogram that is paid for with `share`."""
        noise = self.meter.allowance.noise(statistics.ONE_CELL.times(self.max_rows), share)
        return math.sqrt(max(noise.variance, 1e-12))

    @property
    def former(self) -> bool:
        """Whether this finishes a release of format 1.

        Its journal does not tell what each answer cost, so any other question would lose the whole
        charge. It has no rules, heaps, weekdays or gaps, and its model is a capped junction tree.
        """
        return self.meter.resumes_format_one

    @property
    def surely(self) -> float:
        """Deviations that the noise passes in about one cell of 300,000."""
        return 4.5 if self.meter.allowance.gaussian else 8.5

    def need(self, cells: float) -> float:
        """Shares in proportion to this give the least L1 error over tables of different sizes."""
        return float(cells ** (2 / 3 if self.meter.allowance.gaussian else 1 / 2))

    def divide(self, share: Fraction, needs: Iterable[float]) -> list[Fraction]:
        parts = [max(1, round(need * 16)) for need in needs]
        return [share * part / sum(parts) for part in parts]

    def report(self) -> None:
        """Progress is the budget spent. The last tenth of the bar is for drawing rows."""
        self.meter.progress(0.9 * float(1 - self.meter.left), 1)
