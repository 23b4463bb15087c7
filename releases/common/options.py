"""Options that several families take, declared once."""

from typing import Annotated, TypeVar

from dprelease.family import Between, Flag, Request, Whole, option
from dprelease.releases.inference.tidying import Tidying

T = TypeVar("T")
_TIDYING = "Tidying, at no cost"

Confidence = Annotated[float, Between(0.000001, 0.999999)]
CONFIDENCE_LEVEL = "How often an interval holds the truth."


class TidiedRequest(Request[T]):
    """A request for counts that may be tidied for print."""

    whole: bool = option(
        "Non-negative whole counts with the same total.", default=False, flag=Flag(panel=_TIDYING)
    )
    round_to: Annotated[int | None, Whole(1)] = option(
        "Round counts to multiples of this.", default=None, flag=Flag("N", panel=_TIDYING)
    )
    suppress_below: Annotated[int | None, Whole(1)] = option(
        "Leave smaller counts empty.", default=None, flag=Flag("N", panel=_TIDYING)
    )

    @property
    def tidying(self) -> Tidying:
        return Tidying(whole=self.whole, round_to=self.round_to, suppress_below=self.suppress_below)
