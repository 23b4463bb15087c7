"""How many keys each unit may vouch for, when keys are found privately and only they are wanted."""

import bisect
from collections.abc import Sequence
from fractions import Fraction

from dprelease.engines.base import Limits, UnitCount
from dprelease.metering import Allowance
from dprelease.metering.rows import sum_sensitivity
from dprelease.schema import Column, Schema


def key_limits(
    schema: Schema,
    columns: Sequence[Column],
    allowance: Allowance,
    share: Fraction = Fraction(1),
    most: int | None = None,
) -> Limits | None:
    """As many keys, up to `most`, as at most double the threshold of one key a unit.

    The threshold grows in proportion to the limit, and a key's count of units never faster. So one
    key a unit finds most, until epsilon is so large that the threshold is near its floor.
    """
    if schema.unit.column is None:
        return None

    def threshold(keys: int) -> int:
        bound = sum_sensitivity(schema, UnitCount(), columns, Limits(groups=keys))
        return allowance.threshold(bound, share).threshold

    options = range(1, (most or schema.max_rows) + 1)
    return Limits(groups=bisect.bisect_right(options, 2 * threshold(1), key=threshold))
