"""The journal stands between every draw of noise and the method that asked for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from dprelease.metering.allowance import Shares
from dprelease.metering.secret import Origin, Sensitivity, Statistic
from dprelease.packing import digest

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Question:
    """One measurement: its kind, the mechanism's description, and what it measures."""

    kind: str
    mechanism: dict[str, str]
    statistic: Statistic[Any] | None = None
    drawn: Shares = field(default=Shares())  # by the meter so far, this answer included

    @cached_property
    def signature(self) -> str:
        """A digest of all that is public about the question, which a replay must match."""
        asked = self.statistic and (self.statistic.origin, self.statistic.sensitivity)
        return digest((self.kind, self.mechanism, asked))


class Asked(NamedTuple):
    """A measurement that format 1 may have made, of a statistic that nothing computes now."""

    kind: Literal["noise", "select each"]
    origin: Origin
    sensitivity: Sensitivity
    share: Fraction


class Journal:
    """Keeps nothing. The ledger's journal stores each answer first, and replays it on a retry."""

    begun_in_format_one = False

    def unread(self) -> list[str]:
        """The signatures of the answers from format 1 that this attempt has yet to replay."""
        return []

    def answer(self, question: Question, draw: Callable[[], T]) -> T:
        return draw()
