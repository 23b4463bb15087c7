"""Paying for a bound on each unit's rows, and for a count of the units that it cuts."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dprelease.engines import selection
from dprelease.metering.bound_search import find_bound
from dprelease.metering.meter import Meter
from dprelease.metering.rows import Rows
from dprelease.metering.secret import Keyed, Records, Sensitivity
from dprelease.metering.trusted import statistic

_COUNTING = Fraction(1, 6)  # of the share; the rest selects the bound


class WholeUnitRows(Rows):
    """The rows of a release that was charged for every unit that its selection could touch.

    Only such a release may look past the schema's `max_rows`, and bound units for itself.
    """

    __slots__ = ()

    def unit_sizes(self) -> Records[Keyed]:
        """How many units have each number of matching rows. A record is a unit."""
        sizes, units = selection.unit_sizes(self._engine, self._where)
        return self._by_unit(Keyed([sizes], units), 1, "unit sizes")

    def bounded(self, max_rows: int) -> Rows:
        """At most `max_rows` of each unit's matching rows, for the same meter."""
        engine = selection.bounded(self._engine, self._where, max_rows)
        return Rows(engine, engine.schema, self._where).bind(self._meter)


class RowBound(NamedTuple):
    bound: int
    units_over: float
    most_over: float  # with 95% confidence


def find_max_rows(meter: Meter, rows: WholeUnitRows, share: Fraction, cells: int) -> RowBound:
    """The selection's own tolerance says little where units are few, so those over are counted."""
    sizes = rows.unit_sizes()
    bound = find_bound(meter, sizes, share * (1 - _COUNTING), sums=cells).bound
    over = meter.noise(units_with_more_rows(sizes, bound), share * _COUNTING)
    count = float(over.values[0])
    return RowBound(bound, count, count + over.noise.error_bound(0.9))


@statistic(Sensitivity(l1=1, monotone=True))
def units_with_more_rows(sizes: Keyed, bound: int) -> NDArray[Any]:
    """A unit has one size."""
    return np.array([sizes.counts[sizes.keys[0] > bound].sum()], dtype=np.int64)
