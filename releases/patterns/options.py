"""A request's options, checked against the schema and given their defaults."""

from numbers import Real
from typing import Any

from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.schema import Column, Schema, fold


class Options:
    """A kind takes those that it uses. `settled` is what they came to, for the record."""

    def __init__(self, schema: Schema, method: str, given: dict[str, Any]) -> None:
        self.schema = schema
        self.method = method
        self.settled: dict[str, Any] = {}
        self._given = {name: value for name, value in given.items() if value is not None}
        self._columns: list[str] = []

    def has(self, name: str) -> bool:
        return name in self._given

    def take(self, name: str, default: Any) -> Any:
        return self._given.pop(name, default)

    def whole(self, name: str, default: int, most: int) -> int:
        self.settled[name] = number = whole_number(self.take(name, default), name, 1, most)
        return number

    def amount(self, name: str, default: float, least: float, most: float) -> float:
        value = self.take(name, default)
        if (
            isinstance(value, bool)
            or not isinstance(value, Real)
            or not least <= float(value) <= most
        ):
            raise InputError(f"{name} must be a number from {least:,} to {most:,}.")
        self.settled[name] = float(value)
        return float(value)

    def optional_column(self, name: str) -> Column | None:
        return self.column(name) if self.has(name) else None

    def column(self, name: str, *usual: str | None, only: Any = ()) -> Column:
        """The column given, or one called `name` or a `usual` name, or the one of type `only`."""
        if self.has(name):
            column = self.schema.column(self.take(name, None))
            if column.name in self._columns:
                raise InputError(f"{column.name!r} is already in use, so it cannot be the {name}.")
        else:
            column = self._default_column(name, usual, only)
        self._columns.append(column.name)
        self.settled[name] = column.name
        return column

    def refuse_rest(self, kind: str) -> None:
        if "max_baskets" in self._given and kind != "places":
            raise InputError("max_baskets needs basket, the column that tells a unit's apart.")
        if self._given:
            unused = ", ".join(self._given)
            raise InputError(f"Finding {kind} by {self.method} takes no {unused}. Leave it out.")

    def _default_column(self, name: str, usual: tuple[str | None, ...], only: Any) -> Column:
        taken = {fold(str(each)) for each in (*self._columns, *self._given.values())}
        taken.add(fold(self.schema.unit.column or ""))
        free = {fold(key): c for key, c in self.schema.columns.items() if fold(key) not in taken}
        named = [free[fold(each)] for each in (name, *usual) if each and fold(each) in free]
        typed = [column for column in free.values() if isinstance(column, only)]
        if named or len(typed) == 1:
            return (named or typed)[0]
        raise InputError(
            f"Say which column is the {name.replace('_', ' ')} (--{name.replace('_', '-')}). "
            f"The schema has: {', '.join(self.schema.columns)}."
        )
