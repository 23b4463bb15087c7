"""What the engines have in common, given a way to run SQL over their stored rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import pyarrow as pa

from dprelease.engines.base import CellSums, Dialect, Engine, Findings, Limits, Quantity, Session
from dprelease.engines.sql import SumsQuery
from dprelease.engines.stored import Layout, Tally
from dprelease.predicate import Predicate
from dprelease.schema import Column, Schema
from dprelease.schema.axes import Axis

# An engine's own words could quote a cell.
FAILED = "The engine could not finish this query. It may be short of memory or of disk space."


class Relational(ABC):
    """Any engine, of one table or of several."""

    schema: Schema
    dialect: Dialect

    @abstractmethod
    def session(self) -> AbstractContextManager[Session]: ...

    @abstractmethod
    def derive(self, sql: Callable[[Session], str], schema: Schema) -> Engine: ...

    def aggregate(self, sql: str) -> pa.Table:
        with self.session() as session:
            return session.fetch(sql)


class SqlEngine(Relational):
    """An engine of one table."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._layout = Layout(schema)
        self._tally = Tally()

    def sums(
        self,
        where: Predicate,
        axes: Sequence[Axis | Column],
        quantities: Sequence[Quantity],
        limits: Limits | None = None,
    ) -> CellSums:
        query = SumsQuery(self._layout, self.dialect, where, axes, quantities, limits)
        return query.result(self._aggregate(query))

    def fingerprint(self) -> str:
        return f"{self._tally['checksum', ''] % 2**64:016x}"

    def table_digests(self) -> dict[str, tuple[int, str]]:
        return {}

    def extends(self, fingerprint: str) -> bool:
        if fingerprint == self.fingerprint():
            return True
        if self._layout.schema.append_only is None:
            return False
        checksum = int(fingerprint, 16)
        return checksum == 0 or self._had_checksum(checksum)

    def findings(self) -> Findings:
        return self._layout.findings(self._tally)

    @abstractmethod
    def _aggregate(self, query: SumsQuery) -> pa.Table: ...

    @abstractmethod
    def _had_checksum(self, checksum: int) -> bool:
        """Whether the rows up to some value of `append_only`, kept or not, have `checksum`."""
