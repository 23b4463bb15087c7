"""What an engine must do: hold typed, clamped rows, bound each unit's share, and sum over them.

Everything that an engine returns is private. Only `dprelease.metering` calls `sums` and `records`
on behalf of a release. An engine holds its own copy: later changes to the source do not reach it.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dprelease.predicate import Predicate
from dprelease.schema import Column, Schema
from dprelease.schema.axes import Axis


@dataclass(frozen=True)
class RowCount:
    """Each row adds 1."""


@dataclass(frozen=True)
class UnitCount:
    """Each unit adds 1 to every cell in which it has a row. With no unit column, rows do."""


@dataclass(frozen=True)
class Amount:
    """Each row adds (clamp(floor(value / step + 1/2), low, high) − centre) ** power; a null adds 0.

    `step` is a power of two, and 1 leaves whole values as they are. Power 0 counts the values.
    """

    column: str
    low: int
    high: int
    step: float = 1
    centre: int = 0
    power: int = 1

    @property
    def largest(self) -> int:
        """The most that one row adds or takes away."""
        return int(max(abs(self.low - self.centre), abs(self.high - self.centre)) ** self.power)


Quantity = RowCount | UnitCount | Amount


@dataclass(frozen=True)
class Limits:
    """A further bound for one request, after the filter, by a rule that sees one unit at a time.

    A unit keeps at most `groups` groups and `rows_per_group` rows in each. Groups are cells of the
    first `axes` axes (by default, of all). Engines apply limits only where there is a unit column.
    """

    groups: int | None = None
    rows_per_group: int | None = None
    axes: int | None = None


@dataclass(frozen=True)
class CellSums:
    """The cells that hold a row, in any order: an array per axis, and one per quantity.

    For an `Axis` the array holds cell numbers. For a bare `Column` it holds the values themselves,
    as objects, with None for null. Sums are exact: int64, or Python integers where they must be.
    """

    cells: list[NDArray[Any]]
    sums: list[NDArray[Any]]


@dataclass(frozen=True)
class Table:
    """Rows in memory. A unit's rows are adjacent, in an order that depends on that unit alone."""

    columns: dict[str, NDArray[Any]]  # as engines hold them; arbitrary where null
    nulls: dict[str, NDArray[np.bool_]]  # for the nullable columns
    unit: NDArray[np.int64]  # 0, 1, 2 ... rising; without a unit column, one number per row
    weight: NDArray[np.int64]  # how many identical rows each stands for, at least 1
    position: NDArray[np.int64]  # among the source's rows, from 0; for the curator only

    def __len__(self) -> int:
        return len(self.unit)


@dataclass(frozen=True)
class Findings:
    """What reading did to the data. Private: for the curator's `init`, `update` and `check`."""

    rows: int
    units: int | None = None
    rows_cut: int = 0
    units_cut: int = 0
    clamped: dict[str, int] = field(default_factory=dict)
    unlisted: dict[str, int] = field(default_factory=dict)
    empty: dict[str, int] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Dialect:
    name: str
    divide: str  # the operator for whole division
    wide: str  # an integer type of at least 126 bits
    text: Callable[[str], str]  # a literal, from the text's UTF-8 bytes in hexadecimal
    sums_widen: bool  # whether a sum of BIGINTs is wide by itself
    hash: Callable[[str], str]  # a BIGINT, from a list of expressions


class Session(Protocol):
    """SQL over the tables that `schema.relations` names. What it makes is gone when it ends."""

    dialect: Dialect

    def give(self, table: pa.Table) -> str:
        """Add a small public table, and return its name."""

    def keep(self, sql: str) -> str:
        """Hold a SELECT's rows inside the engine, and return their name."""

    def fetch(self, sql: str) -> pa.Table:
        """A SELECT's rows, in any order. They reach this process, so should be aggregates."""


class Engine(Protocol):
    """`sums` and `records` need one table, and see the rows that the schema's `max_rows` keeps."""

    schema: Schema
    dialect: Dialect
    has_records: bool  # whether `records` works; on a cluster, only aggregates reach this process

    def sums(
        self,
        where: Predicate,
        axes: Sequence[Axis | Column],
        quantities: Sequence[Quantity],
        limits: Limits | None = None,
    ) -> CellSums:
        """Sum each quantity over the matching rows of each cell. Weights count as rows."""

    def records(self, where: Predicate, columns: Sequence[str]) -> Table:
        """The matching rows."""

    def session(self) -> AbstractContextManager[Session]: ...

    def aggregate(self, sql: str) -> pa.Table:
        """`fetch`, in a session of its own."""

    def derive(self, sql: Callable[[Session], str], schema: Schema) -> "Engine":
        """An engine over a unit-local SELECT, whose rows already keep to `schema`."""

    def table_digests(self) -> dict[str, tuple[int, str]]:
        """Each linked table's number of rows, and the fingerprint that it would have alone."""

    def fingerprint(self) -> str:
        """A digest of all the typed rows, whatever their order and file format."""

    def extends(self, fingerprint: str) -> bool:
        """Whether these rows are those of `fingerprint`, plus rows later by `append_only`."""

    def findings(self) -> Findings: ...
