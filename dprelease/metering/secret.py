"""Private values, wrapped with a bound on how far one privacy unit can move them."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from numpy.typing import NDArray

from dprelease.errors import MeterError

T = TypeVar("T")
Bound = int | Fraction
Origin = tuple[Any, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class Sensitivity:
    """How far an integer statistic can move. Declare the norms you can prove; others follow.

    `spread` is for a batch of selections: the sum, over them, of each one's largest change in
    score. `monotone` says that all entries move the same way, as counts do.
    """

    l1: Bound | None = None
    l2_squared: Bound | None = None
    linf: Bound | None = None
    l0: int | None = None
    spread: Bound | None = None
    monotone: bool = False

    def bound(self, norm: str) -> Fraction:
        """The declared bound on `norm`, or one that the declared bounds imply."""
        value = getattr(self, norm)
        if value is None and self.l1 is not None:
            value = self.l1 * self.bound("linf") if norm == "l2_squared" else self.l1
        if value is None:
            raise MeterError(f"This measurement needs a statistic with a declared {norm} bound.")
        return Fraction(value)

    def times(self, records: int) -> "Sensitivity":
        """The bound for `records` records at once, by the triangle inequality."""

        def scaled(value: Any, power: int = 1) -> Any:
            return None if value is None else value * records**power

        return Sensitivity(
            l1=scaled(self.l1),
            l2_squared=scaled(self.l2_squared, 2),
            linf=scaled(self.linf),
            l0=scaled(self.l0),
            spread=scaled(self.spread),
            monotone=self.monotone,
        )


class Sealed:
    """Cannot be copied or pickled. With `__slots__` and properties, it is also read-only.

    This stops a method's mistakes. It cannot stop code that sets out to read private attributes.
    """

    __slots__ = ()

    def __getstate__(self) -> NoReturn:
        raise MeterError(f"A {type(self).__name__} is sealed: it cannot be copied or pickled.")

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        self.__getstate__()


class Secret(Sealed, Generic[T]):
    """A private value that methods can pass around but not read.

    If it has a `meter`, no other can measure it. Whatever is made from it has the same one.
    """

    __slots__ = ("_meter", "_origin", "_row_linear", "_value")

    def __init__(self, value: T, origin: Origin, row_linear: bool, meter: object) -> None:
        parts = value if isinstance(value, list | tuple) else [value]
        if any(isinstance(part, Secret) for part in parts):
            raise MeterError("A private value cannot be wrapped again with another bound.")
        self._value, self._origin, self._row_linear, self._meter = value, origin, row_linear, meter

    @property
    def origin(self) -> Origin:
        """The public steps that made it."""
        return self._origin

    @property
    def row_linear(self) -> bool:
        """Whether a unit with j of the m rows allowed moves it by j/m of each bound but l0."""
        return self._row_linear


class Records(Secret[T]):
    """A multiset of records, in any form. One unit adds or removes at most `max_contribution`.

    An array of counts is such a multiset: a record is one in one cell. `reach` is the former name
    of `max_contribution`.
    """

    __slots__ = ("_max_contribution",)

    def __init__(
        self, _value: T, origin: Origin, row_linear: bool, reach: int, *, meter: object = None
    ) -> None:
        super().__init__(_value, origin, row_linear, meter)
        self._max_contribution = reach

    @property
    def max_contribution(self) -> int:
        return self._max_contribution

    reach = max_contribution

    def __repr__(self) -> str:
        return f"Records(row_linear={self._row_linear}, max_contribution={self._max_contribution})"


class Statistic(Secret[T]):
    """Private integers of a public shape, and how far one whole unit can move them."""

    __slots__ = ("_sensitivity",)

    def __init__(
        self,
        _value: T,
        origin: Origin,
        row_linear: bool,
        sensitivity: Sensitivity,
        *,
        meter: object = None,
    ) -> None:
        super().__init__(_value, origin, row_linear, meter)
        self._sensitivity = sensitivity

    @property
    def sensitivity(self) -> Sensitivity:
        """A copy, so that nothing done to it reaches the bound that the meter uses."""
        return self._sensitivity.times(1)

    def __repr__(self) -> str:
        return f"Statistic(row_linear={self._row_linear}, sensitivity={self._sensitivity})"


class Keyed(NamedTuple):
    """Counts whose keys are private too: one array per part of the key, and the counts."""

    keys: list[NDArray[Any]]
    counts: NDArray[Any]


def reveal(secret: Secret[T]) -> T:
    """The private value. For this package and the privacy tests; a test keeps methods from it."""
    return secret._value
