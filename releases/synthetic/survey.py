"""The first step of every method: find each column's bins privately, and count the rows in them."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np

from dprelease.metering import Meter, Records, Rows
from dprelease.metering.scanning import row_scan
from dprelease.predicate import Predicate
from dprelease.releases.common.keys import key_limits
from dprelease.releases.synthetic.binning import STANDS_OUT, Counter
from dprelease.releases.synthetic.counted import Counted
from dprelease.releases.synthetic.gaps import counted_late
from dprelease.releases.synthetic.graphical.network import Conditional, Network
from dprelease.releases.synthetic.heaps import Heaps
from dprelease.releases.synthetic.spender import Spender
from dprelease.releases.synthetic.trusted import statistics
from dprelease.releases.synthetic.trusted.bins import Bins
from dprelease.releases.synthetic.trusted.coded import Countable
from dprelease.releases.synthetic.trusted.domain import Domain, Floats, Scope
from dprelease.releases.synthetic.trusted.scales import Scale, TextScale, possible_scales
from dprelease.schema.columns import Column

_MOST_COMMON_GROUPS = 64


@dataclass(frozen=True)
class Outline:
    """What is known before the survey, when a method says how much it may take."""

    spender: Spender
    total: float
    cells: list[int]  # roughly how many bins each column will have


@dataclass(frozen=True, eq=False)
class Survey:
    """Noisy counts of each column's codes, and the rows in those codes for further measuring."""

    spender: Spender
    total: float
    columns: list[Bins]
    counts: list[Floats]
    variances: list[float]
    domain: Domain
    rows: Records[Countable]
    heaps: list[Heaps]
    orders: list[Predicate]  # of two times, found never to occur
    ruled: list[tuple[int, ...]] = field(default_factory=list)  # columns with a rule found

    def position(self, name: str) -> int:
        return [bins.scale.column.name for bins in self.columns].index(name)

    def positions(self, names: Collection[str]) -> tuple[int, ...]:
        """Those of the columns, and of the times that any of them is a gap from."""
        made_from = {self.columns[part].scale.column.name for part in self.parts(names)}
        return tuple(sorted(map(self.position, made_from)))

    def parts(self, names: Collection[str]) -> list[int]:
        """The positions of all that the values of these columns are made from."""
        found = [c for c, bins in enumerate(self.columns) if bins.scale.column.name in names]
        sources = {name for column in found for name in self.columns[column].scale.sources}
        return found if sources <= set(names) else self.parts(sources)

    def grouped(self, column: int, level: int) -> Floats:
        return np.asarray(np.bincount(self.domain.levels[column][level], self.counts[column]))

    def level(self, column: int, groups: int) -> int:
        """The finest level of a column with at most this many groups, or else its coarsest."""
        return self.domain.within(self.domain.finest([column]), groups)[0][1]

    def common(self, columns: Iterable[int]) -> Scope:
        """These columns with their rare values merged."""
        return tuple((column, self._common_levels[column]) for column in sorted(columns))

    def refinement(self, column: int, level: int | None = None) -> Conditional:
        """A column's codes by their own counts, given its group at `level` if there is one."""
        given = () if level is None else ((column, level),)
        return Conditional(self.domain.finest([column]), given, self.counts[column])

    def independent(self) -> Network:
        return Network(self.domain, [self.refinement(c) for c in range(len(self.domain))])

    @cached_property
    def _common_levels(self) -> list[int]:
        found = []
        for counts, variance, sizes in zip(
            self.counts, self.variances, self.domain.sizes, strict=True
        ):
            groups = int(np.sum(counts > STANDS_OUT * math.sqrt(variance)))
            found.append(int(np.searchsorted(sizes, min(groups, _MOST_COMMON_GROUPS))))
        return found


def take_survey(
    meter: Meter, rows: Rows, columns: Sequence[Column], share_for: Callable[[Outline], Fraction]
) -> Survey:
    """Count the rows, then each column, in bins that follow from the schema and noisy counts."""
    spender = Spender(meter, rows.schema.max_rows)
    table = row_scan(rows, [column.name for column in columns])
    first_share = Fraction(1, 200 if meter.allowance.gaussian else 50)
    first = meter.noise(statistics.row_count(table), first_share)
    total = max(1.0, float(first.values[0]))

    options = _options(meter, rows, columns)
    outline = Outline(spender, total, [_likely_cells(scales[-1]) for scales in options])
    whole = meter.left * share_for(outline)
    counter = Counter(spender, table, total)
    shares = spender.divide(whole, map(spender.need, outline.cells))
    by_column: dict[int, list[Counted]] = {}
    for index in sorted(range(len(columns)), key=lambda index: counted_late(columns[index])):
        by_column[index] = counter.column(options[index], shares[index])
        spender.report()
    counted = [part for index in sorted(by_column) for part in by_column[index]]

    totals = [float(first.values[0]), *(each.counts.sum() for each in counted)]
    precisions = [1 / first.variance, *(1 / each.variances.sum() for each in counted)]
    total = max(1.0, float(np.average(totals, weights=precisions)))
    counts = [each.estimate(total, spender.former) for each in counted]
    estimates = list(zip(counted, counts, strict=True))
    domain = Domain([each.levels(estimate) for each, estimate in estimates])
    bins = [each.bins for each in counted]
    return Survey(
        spender,
        total,
        bins,
        counts,
        [float(each.variances.mean()) for each in counted],
        domain,
        statistics.coded(table, bins, domain),
        [each.heaps(estimate) for each, estimate in estimates],
        counter.orders,
    )


def _options(meter: Meter, rows: Rows, columns: Sequence[Column]) -> list[Sequence[Scale]]:
    """Each column's possible scales. Those of text are the values that pass a noisy threshold."""
    texts = sum(column.textual for column in columns)
    options: list[Sequence[Scale]] = []
    for column in columns:
        if column.textual:
            share = Fraction(1, texts)
            limits = key_limits(rows.schema, [column], meter.allowance, share)
            found = meter.keys(rows.keys([column], limits), share).keys[0]
            options.append([TextScale(column, tuple(key for key in found if key is not None))])
        else:
            options.append(possible_scales(column))
    return options


def _likely_cells(scale: Scale) -> int:
    """Wide columns have few bins in the end, but pay for several passes."""
    return min(scale.size + scale.column.nullable, 200)
