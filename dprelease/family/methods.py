"""One algorithm of a family, with what `dprelease methods` says of it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Generic, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
F_co = TypeVar("F_co", bound=Callable[..., Any], covariant=True)
T = TypeVar("T")

ANY_UNIT = "any"


class Guarantee(StrEnum):
    PURE = "pure DP"
    EITHER = "pure DP, or uses delta"
    NEEDS_DELTA = "DP, needs delta"
    JOINT = "pure DP by group, joint DP by row"
    LOCAL = "local DP"
    EXTERNAL = "diffprivlib's own DP"
    NOT_PRIVATE = "NOT private"


@dataclass(frozen=True)
class Method(Generic[F_co, T]):
    """`traits` are what its family must know before it runs, such as a limit on size."""

    run: F_co
    traits: T
    summary: str
    guarantee: Guarantee = Guarantee.PURE
    units: str = ANY_UNIT  # the kinds of unit that it protects

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.run(*args, **kwargs)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """The exported tables of methods have always shown their traits as attributes."""
            return getattr(object.__getattribute__(self, "traits"), name)


def method(
    traits: T = None,  # type: ignore[assignment]
    *,
    guarantee: Guarantee = Guarantee.PURE,
    units: str = ANY_UNIT,
) -> Callable[[F], Method[F, T]]:
    """Declare a function as a method. Its docstring's first paragraph describes it to users, and
    the rest gives its sensitivity and why its charge holds.
    """
    return lambda run: Method(run, traits, first_paragraph(run), guarantee, units)


def first_paragraph(documented: object) -> str:
    return " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())
