"""The measurement of a query: each unit's totals by group, scaled down to a bound, and summed.

All of it runs in the engine, and only sums over units come back. A `Step` is unit-local, and all
that happens here before the last sum is within one unit too. So removing a unit takes away its own
vector and changes no other, and that vector's norm is at most the bound (Wilson et al. 2020).

Where the unit has no column, each row is bounded by itself, and a unit is `max_rows` of them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dprelease.engines.sql import Query
from dprelease.engines.stored import Layout
from dprelease.errors import InputError, MeterError
from dprelease.metering import vectors
from dprelease.metering.row_bound import WholeUnitRows
from dprelease.metering.rows import Rows
from dprelease.metering.secret import Keyed, Records, Sealed, Sensitivity, Statistic
from dprelease.metering.vectors import Distinct, Vector
from dprelease.packing import digest
from dprelease.schema import Schema
from dprelease.sql.running import Writer
from dprelease.sql.steps import Step
from dprelease.sql.tables import Table
from dprelease.sql.terms import Term, call, form, real, render

Integers = NDArray[Any]
_SHRINK = 1 - 2.0**-40  # more than makes up for the rounding of a few floating-point steps
_LARGEST = 2**120


@dataclass(frozen=True)
class UnitLimits:
    """A unit keeps `groups` groups. Past the other two, its rows are weighted down to that many."""

    groups: int | None = None
    rows_per_group: int | None = None
    rows: int | None = None

    def __bool__(self) -> bool:
        return any((self.groups, self.rows_per_group, self.rows))


@dataclass(frozen=True)
class Grouped:
    """Rows, with their keys and the public `groups` of those. A row in no group is left out.

    With `one_to_one`, each stored row gives at most one of these, and needs no further bound.
    """

    step: Step
    keys: Sequence[Term]
    groups: pa.Table  # k0, k1 and so on, with no row twice
    limits: UnitLimits
    one_to_one: bool
    heaviest: float = 1  # survey weight


def records_per_unit(schema: Schema) -> int:
    return 1 if schema.unit.column else schema.max_rows


def sensitivity(schema: Schema, vector: Vector, limits: UnitLimits, bound: int) -> Sensitivity:
    """Of cells whose sizes sum to at most `bound` for each unit. Public, so previews can use it."""
    rows = 1 if isinstance(vector, Distinct) and vector.once else limits.rows_per_group
    each = min(bound, rows * vector.per_row) if rows else bound
    # The sum of squares is largest when the total crowds into as few groups as it may.
    full, rest = divmod(bound, each)
    found = Sensitivity(l1=bound, l2_squared=full * each**2 + rest**2, linf=each)
    return found.times(records_per_unit(schema))


def key_sensitivity(schema: Schema, most_keys: int) -> Sensitivity:
    found = Sensitivity(l1=most_keys, linf=1, l0=most_keys, monotone=True)
    return found.times(records_per_unit(schema))


@contextmanager
def opened(
    rows: Rows, degree: int, noisy_rows: Callable[[Table], pa.Table]
) -> Iterator["QueryRows"]:
    """`noisy_rows` gives each table that follows from earlier measurements."""
    with rows._engine.session() as session:
        where = rows._where
        condition = (
            Query(Layout(rows.schema), session.dialect).condition(where) if where.text else None
        )
        cut = not isinstance(rows, WholeUnitRows)
        write = Writer(session, cut=cut, degree=degree, condition=condition, noisy_rows=noisy_rows)
        yield QueryRows(rows, session, write)


class QueryRows(Sealed):
    """The rows that a query was charged for, in one session of the engine."""

    __slots__ = ("_rows", "_session", "_write")

    def __init__(self, rows: Rows, session: Any, write: Writer) -> None:
        self._rows, self._session, self._write = rows, session, write

    def rehearse(self, step: Step, terms: Sequence[Term]) -> None:
        """Have the engine plan the SQL, and read no row. Each has subqueries that it cannot run."""
        sql = f"SELECT * FROM {self._selected(step, terms)} LIMIT 0"
        try:
            self._session.fetch(sql)
        except Exception:  # its message could name the type of a key, which depends on the data
            raise InputError(
                "The engine cannot run this query. Nothing was spent. Write a subquery that names "
                "columns of an outer query as a join to a CTE."
            ) from None

    def keys(self, step: Step, keys: Sequence[Term], most: int) -> Statistic[Keyed]:
        """The units with each combination of `keys` that occurs. Each vouches for `most`."""
        names = [f"k{at}" for at in range(len(keys))]
        by = ", ".join(names)
        own = (
            f"SELECT unit, {by}, MIN(lot) AS lot, MIN(copies) AS copies FROM "
            f"{self._selected(step, keys)} GROUP BY unit, {by}"
        )
        kept = self._some_groups(own, by, most)
        found = self._session.fetch(
            f"SELECT {by}, {self._sum('copies')} AS n FROM ({kept}) GROUP BY {by}"
        )
        counts = Keyed(
            [np.array(found[k].to_pylist(), dtype=object) for k in names], _exact(found["n"])
        )
        bound = key_sensitivity(self._rows.schema, most)
        return Statistic(
            counts, _origin("query keys", step.sql, *keys), False, bound, meter=self._rows._meter
        )

    def magnitudes(self, of: Grouped, terms: Sequence[Term]) -> list[Records[Keyed]]:
        """How many units have each greatest size of each term. If `one_to_one`, how many rows."""
        sizes = [call("abs", "float", term) for term in terms]
        source = self._selected(of.step, sizes)
        names = [f"k{at}" for at in range(len(terms))]
        if not of.one_to_one:
            largest = ", ".join(f"MAX({name}) AS {name}" for name in names)
            source = self._session.keep(
                f"SELECT {largest}, MIN(copies) AS copies, 1 AS weight FROM {source} GROUP BY unit"
            )
        return [
            self._records(
                self._sizes(name, "copies * weight", source),
                of.one_to_one,
                1,
                _origin("query magnitudes", of.step.sql, term),
            )
            for name, term in zip(names, terms, strict=True)
        ]

    def totals(self, of: Grouped, wanted: Sequence[Vector], point: Term | None = None) -> "Totals":
        """Each vector by group. With a `point`, by its value within each group too."""
        if of.one_to_one and (
            of.limits
            or isinstance(self._rows, WholeUnitRows)
            or any(isinstance(v, Distinct) for v in wanted)
        ):
            raise MeterError("These totals need a bound on each unit.")
        step, keys = of.step, [*of.keys, *([point] if point else [])]
        share = step.survey_weight and call(
            "/",
            "float",
            call(
                "clamp",
                "float",
                call("to float", "float", step.survey_weight),
                real(0),
                real(of.heaviest),
            ),
            real(of.heaviest),
        )
        weight = step.weight if self._rows.schema.unit.column or of.one_to_one else None
        cells = [vectors.totals(vector, share, weight) for vector in wanted]
        names = [[f"c{at}_{n}" for n in range(len(own))] for at, own in enumerate(cells)]
        items = [
            f"COALESCE({self._write(c)}, 0) AS {n}"
            for own, ns in zip(cells, names, strict=True)
            for c, n in zip(own, ns, strict=True)
        ]
        by = [f"k{at}" for at in range(len(keys))]
        if not of.one_to_one:
            items += [f"{self._sum('weight')} AS n", "MIN(lot) AS lot", "MIN(copies) AS copies"]
            by.append("unit")
        sql = f"SELECT {', '.join(by + items)} FROM {self._selected(step, keys, '*, ')}"
        sql += f" GROUP BY {', '.join(by)}" if by else ""
        if of.keys:
            groups = of.groups.append_column("g", pa.array(np.arange(len(of.groups))))
            on = " AND ".join(
                f"own.{k} IS NOT DISTINCT FROM listed.{k}" for k in of.groups.column_names
            )
            sql = (
                f"SELECT own.*, g FROM ({sql}) AS own JOIN "
                f"{self._session.give(groups)} AS listed ON {on}"
            )
        else:
            sql = f"SELECT *, 0 AS g FROM ({sql})"
        spot = f"k{len(of.keys)}" if point else None
        if of.limits:
            sql = self._limited(sql, of.limits, dict(zip(wanted, names, strict=True)), spot)
        origin = _origin("query totals", step.sql, *keys, *(c for own in cells for c in own))
        origin += ((of.limits, digest(list(of.groups.to_pydict().values()))),)
        return Totals(self, of, wanted, names, spot, sql, origin)

    def _selected(self, step: Step, keys: Sequence[Term], rest: str = "") -> str:
        """Where the unit has no column, a weight stands for that many units, or `copies`."""
        weight = self._write(step.weight) if step.weight else "1"
        weight, copies = (weight, "1") if self._rows.schema.unit.column else ("1", weight)
        # Adding 0 turns -0 into 0. They are one key, which either could otherwise stand for.
        items = [
            f"{self._write(key)}{' + 0' * (key.kind == 'float')} AS k{at}"
            for at, key in enumerate(keys)
        ]
        lot = self._write(step.lot) if step.lot else "0"
        unit: Any = step.unit
        items += [
            f"{self._write(unit)} AS unit",
            f"{lot} AS lot",
            f"{weight} AS weight",
            f"{copies} AS copies",
        ]
        return f"(SELECT {rest}{', '.join(items)} FROM {self._write(step.sql)})"

    def _some_groups(self, sql: str, by: str, most: int) -> str:
        """A unit's choice of groups follows from hashes of its own rows."""
        drawn = f"SELECT *, MIN(lot) OVER (PARTITION BY unit, {by}) AS draw FROM ({sql})"
        order = f"{self._session.dialect.hash(f'draw, {by}')}, {by}"
        ranked = (
            "SELECT *, DENSE_RANK() OVER (PARTITION BY unit ORDER BY "
            f"{order}) AS nth FROM ({drawn})"
        )
        return f"SELECT * FROM ({ranked}) WHERE nth <= {int(most)}"

    def _limited(
        self, sql: str, limits: UnitLimits, names: dict[Vector, list[str]], spot: str | None
    ) -> str:
        """A group's cells come to at most `per_row` for each row, once the rows are weighted."""
        sql = self._some_groups(sql, "g", limits.groups) if limits.groups else sql
        in_group = "CAST(SUM(n) OVER (PARTITION BY unit, g) AS DOUBLE)"
        sql = (
            f"SELECT *, LEAST(1, {limits.rows_per_group or _LARGEST} / "
            f"{in_group}) AS part FROM ({sql})"
        )
        # Whole millionths, since a sum of floats would depend on their order.
        in_unit = (
            f"SUM(CAST(n * part * 1e6 AS {self._session.dialect.wide})) OVER (PARTITION BY unit)"
        )
        sql = (
            f"SELECT *, part * LEAST(1, {float(limits.rows or _LARGEST) * 1e6:e} / GREATEST(1, "
            f"CAST({in_unit} AS DOUBLE))) AS factor FROM ({sql})"
        )
        items = [
            "unit",
            "g",
            "copies",
            f"CAST(CEIL(n * factor) AS {self._session.dialect.wide}) AS n",
            *filter(None, [spot]),
        ]
        for vector, own in names.items():
            for name in own:
                held = self._scaled(name, "factor < 1", "factor")
                if isinstance(vector, Distinct):
                    held = (
                        f"LEAST({name}, "
                        f"{min(_LARGEST, (limits.rows_per_group or _LARGEST) * vector.per_row)})"
                    )
                items.append(f"{held} AS {name}")
        return f"SELECT {', '.join(items)} FROM ({sql})"

    def _scaled(self, cell: str, when: str, factor: str) -> str:
        """Rounded towards 0, so that its size is at most `factor` times what it was."""
        size = form(f"ABS(CAST({cell} AS DOUBLE)) * {factor} * {self._write(real(_SHRINK))}")
        scaled = (
            f"CAST({self._write(call('floor', 'float', size))} * SIGN({cell}) AS "
            f"{self._session.dialect.wide})"
        )
        return f"CASE WHEN {when} THEN {scaled} ELSE {cell} END"

    def _sum(self, cell: str) -> str:
        return self._write(call("sum", "integer", form(cell)))

    def _sizes(self, size: str, count: str, source: str) -> Keyed:
        """Large sizes are rounded up by at most 1%, so that few come back."""
        rounded = (
            "CASE WHEN size < 4096 THEN CEIL(size) ELSE POWER(2, "
            "CEIL(LOG2(GREATEST(size, 1)) * 64) / 64) END"
        )
        each = (
            f"SELECT LEAST(CAST({size} AS DOUBLE), 1e30) AS size, {count} AS times "
            f"FROM {source} WHERE {size} > 0"
        )
        found = self._session.fetch(
            f"SELECT CAST({rounded} AS DOUBLE) AS rounded, {self._sum('times')} "
            f"AS n FROM ({each}) GROUP BY 1"
        )
        return Keyed([found["rounded"].to_numpy()], _exact(found["n"]))

    def _records(self, value: Any, by_row: bool, bound: int, origin: Any) -> Records[Any]:
        schema = self._rows.schema
        if by_row and isinstance(self._rows, WholeUnitRows):
            raise MeterError("These rows need a bound on each unit.")
        most = bound * (schema.max_rows if by_row else records_per_unit(schema))
        return Records(
            value, origin, by_row or not schema.unit.column, most, meter=self._rows._meter
        )


class Totals(Sealed):
    """Each unit's cells in each group, held in the engine."""

    __slots__ = ("_cells", "_names", "_norms", "_of", "_origin", "_source", "_spot", "_wanted")

    def __init__(
        self,
        source: QueryRows,
        of: Grouped,
        wanted: Sequence[Vector],
        names: list[list[str]],
        spot: str | None,
        sql: str,
        origin: Any,
    ) -> None:
        self._source, self._of, self._wanted, self._names = source, of, wanted, names
        self._spot, self._origin = spot, origin
        self._cells, self._norms = f"({sql})", ""
        if not of.one_to_one:
            self._cells = source._session.keep(sql)
            norms = [
                f"SUM({' + '.join(f'ABS({n})' for n in own)}) AS norm{at}"
                for at, own in enumerate(names)
            ]
            items = ", ".join(["unit", "SUM(n) AS size", "MIN(copies) AS times", *norms])
            self._norms = source._session.keep(f"SELECT {items} FROM {self._cells} GROUP BY unit")

    def sizes(self, at: int | None = None, per: int = 1) -> Records[Keyed]:
        """How many units have each number of rows, or each norm of one vector, divided by `per`."""
        size = "size" if at is None else f"norm{at} / {per}"
        found = self._source._sizes(size, "times", self._norms)
        return self._source._records(found, False, 1, (*self._origin, ("sizes", at, per)))

    def sums(self, bounds: Sequence[int]) -> list[Statistic[Integers]]:
        """For each vector, a row for each group and a column for each cell."""
        found, source = self._clipped(bounds), self._source
        schema, groups = source._rows.schema, found["g"].to_numpy()
        statistics = []
        for at, (vector, bound) in enumerate(zip(self._wanted, bounds, strict=True)):
            cells = np.column_stack([_exact(found[name]) for name in self._names[at]])
            sums = np.zeros(
                (len(self._of.groups) if self._of.keys else 1, cells.shape[1]), dtype=cells.dtype
            )
            sums[groups] = cells
            moved = sensitivity(schema, vector, self._of.limits, bound)
            if self._of.one_to_one:
                moved = Sensitivity(l1=vector.per_row).times(schema.max_rows)
            linear = self._of.one_to_one or not schema.unit.column
            origin = (*self._origin, ("sums", at, bound))
            statistics.append(Statistic(sums, origin, linear, moved, meter=source._rows._meter))
        return statistics

    def by_point(self, bound: int) -> Records[Keyed]:
        """The one vector, a count, by group and point. A record is one of its whole steps."""
        (vector,), found = self._wanted, self._clipped([bound])
        if not isinstance(vector, vectors.Powers) or len(self._names[0]) != 1:
            raise MeterError("Only a count is a set of records.")
        keys = [found["g"].to_numpy(), found[self._spot].fill_null(0).to_numpy()]
        most = vector.per_row if self._of.one_to_one else bound
        origin = (*self._origin, ("by point", bound))
        return self._source._records(
            Keyed(keys, _exact(found[self._names[0][0]])), self._of.one_to_one, most, origin
        )

    def _clipped(self, bounds: Sequence[int]) -> pa.Table:
        source, by = self._source, ", ".join(filter(None, ("g", self._spot)))
        if self._of.one_to_one:
            return source._session.fetch(f"SELECT * FROM {self._cells}")
        most = [min(int(bound), _LARGEST) for bound in bounds]
        items = [
            f"SUM({source._scaled(name, f'norm{at} > {bound}', factor)} * copies) AS {name}"
            for at, bound in enumerate(most)
            for factor in [f"({source._write(real(bound))} / NULLIF(norm{at}, 0))"]
            for name in self._names[at]
        ]
        over = " OR ".join(f"norm{at} > {bound}" for at, bound in enumerate(most))
        rows = (
            f"{self._cells} LEFT JOIN (SELECT * FROM {self._norms} WHERE "
            f"{over}) AS large USING (unit)"
        )
        return source._session.fetch(f"SELECT {by}, {', '.join(items)} FROM {rows} GROUP BY {by}")


def _origin(name: str, *terms: Term) -> tuple[Any, ...]:
    return ((name, digest([render(term, "duckdb", lambda table: table.name) for term in terms])),)


def _exact(sums: pa.ChunkedArray) -> Integers:
    try:
        return np.asarray(sums.cast(pa.int64()).to_numpy())
    except pa.ArrowInvalid:
        return np.array([int(total) for total in sums.to_pylist()], dtype=object)
