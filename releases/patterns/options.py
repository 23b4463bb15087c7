"""A request's options, checked against the schema and given their defaults."""

from typing import Any

from dprelease.arguments import whole_number
from dprelease.errors import InputError
from dprelease.schema import Column, Schema, fold

# Of options that only some kinds take, and that the others refuse if they are given.
DEFAULTS = {"truncate": 20, "radius": 200.0, "minutes": 20.0, "max_stays": 5, "min_support": 3}


class Options:
    """A kind takes those that it uses. `settled` is what they came to, for the record."""

    def __init__(
        self, schema: Schema, method: str, given: dict[str, Any], confidence: float
    ) -> None:
        self.schema = schema
        self.method = method
        self.confidence = confidence
        self.settled: dict[str, Any] = {}
        self._given = {name: value for name, value in given.items() if value is not None}
        self._columns: list[str] = []

    def has(self, name: str) -> bool:
        return name in self._given

    def take(self, name: str, default: Any) -> Any:
        return self._given.pop(name, default)

    def number(self, name: str) -> Any:
        self.settled[name] = self.take(name, DEFAULTS.get(name))
        return self.settled[name]

    def max_length(self, default: int, most: int) -> int:
        length = whole_number(self.take("max_length", default), "max_length", 1, most)
        self.settled["max_length"] = length
        return length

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
