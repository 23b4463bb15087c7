"""The privacy unit: what is added or removed between neighbouring data sets."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from dprelease.schema.columns import Model, Text

MAX_ROWS_LIMIT = 10**12

Kind = Literal["row", "user", "group", "edge", "node"]


class Unit(Model):
    """`row`, `{column}` with or without `max_rows`, `{max_rows}`, `{edge}` or `{node}`."""

    column: Text | None = None
    max_rows: int | None = Field(default=None, ge=1, le=MAX_ROWS_LIMIT)
    per: Literal["day", "week", "month", "quarter", "year"] | None = None
    time: Text | None = None
    first_by: Text | None = None  # a unit over its limit keeps its first rows by this column
    constant: tuple[Text, ...] = ()  # columns with one value per unit, which the reader enforces
    edge: tuple[Text, Text] | None = None
    node: tuple[Text, Text] | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_row(cls, value: Any) -> Any:
        if isinstance(value, str) and value.strip().lower() == "row":
            return {"max_rows": 1}
        if isinstance(value, str) or not value:
            raise ValueError("write `row`, or `{column: NAME}` for many rows each")
        return value

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if sum(part is not None for part in (self.column, self.edge, self.node)) > 1:
            raise ValueError("give only one of `column`, `edge` and `node`")
        if self.max_rows is None and self.ends is None and self.column is None:
            raise ValueError("give the `column` that identifies a person, or write `row`")
        if self.node and self.max_rows is not None:
            raise ValueError("a node unit covers all of a node's edges, so takes no `max_rows`")
        if (self.per is None) != (self.time is None):
            raise ValueError("`per` and `time` go together, as in `per: month, time: day`")
        if self.column is None and (self.per or self.first_by or self.constant):
            raise ValueError("`per`, `first_by` and `constant` need the unit's `column`")
        return self

    @property
    def kind(self) -> Kind:
        """A `group` is any `max_rows` rows, with nothing to say which belong together."""
        if self.ends:
            return "edge" if self.edge else "node"
        if self.column is not None:
            return "user"
        return "row" if self.max_rows == 1 else "group"

    @property
    def bounded(self) -> bool:
        """Whether the schema limits a unit's rows. If not, each release does so for itself."""
        return self.column is None or self.max_rows is not None

    @property
    def ends(self) -> tuple[str, str] | None:
        """The two edge columns of a graph."""
        return self.edge or self.node

    def describe(self) -> str:
        """What is protected, in words."""
        if self.kind == "user":
            period = f" in one {self.per}" if self.per else ""
            kept = f" (at most {self.max_rows} are kept)" if self.bounded else ""
            return f"all rows of one {self.column}{period}{kept}"
        if self.kind == "node":
            return "all edges of one node"
        thing = "edge" if self.edge else "row"
        return f"one {thing}" if self.max_rows in (None, 1) else f"any {self.max_rows} {thing}s"
