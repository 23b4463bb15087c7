"""From a unit's rows to its records: one basket, sequence or graph, or several."""

from collections.abc import Sequence
from fractions import Fraction

from dprelease.engines.base import Table
from dprelease.metering import Meter, Records, Rows
from dprelease.releases.patterns.clipping import OVER_PER_NOISE, choose_limit
from dprelease.releases.patterns.trusted.records import (
    basket_counts,
    by_basket,
    complete,
)

CHOOSING = Fraction(1, 20)
DECIDING = 100  # supports whose noise the limit on a unit's records is weighed against


def load(
    meter: Meter, rows: Rows, columns: Sequence[str], basket: str | None, most: int | None
) -> Records[Table]:
    """Rows with no empty cell, numbered by record. Without `most`, it is chosen privately."""
    table = complete(rows.units(list(dict.fromkeys([*columns, *filter(None, [basket])]))))
    if basket is None:
        return table
    if most is None:
        allowed = OVER_PER_NOISE * DECIDING / meter.allowance.epsilon()
        counts = basket_counts(table, basket)
        most = choose_limit(meter, counts, rows.schema.max_rows, float(allowed), CHOOSING)
    return by_basket(table, basket, most)
