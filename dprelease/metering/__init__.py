"""The trusted path from private rows to noisy values.

`Rows` turns an engine's answers into opaque `Records` and `Statistic`s that carry their own
sensitivity. A `Meter` is the only way to get a value out of one, and it stops at the charge.
"""

from dprelease.metering.allowance import Allowance
from dprelease.metering.derived import derived
from dprelease.metering.journal import Asked, Journal, Question
from dprelease.metering.meter import Meter, Noisy, Share
from dprelease.metering.partition import Partition
from dprelease.metering.rows import Rows
from dprelease.metering.secret import Keyed, Records, Sensitivity, Statistic
from dprelease.metering.trusted import TRUSTED, calibration, statistic, transform

__all__ = [
    "TRUSTED",
    "Allowance",
    "Asked",
    "Journal",
    "Keyed",
    "Meter",
    "Noisy",
    "Partition",
    "Question",
    "Records",
    "Rows",
    "Sensitivity",
    "Share",
    "Statistic",
    "calibration",
    "derived",
    "statistic",
    "transform",
]
