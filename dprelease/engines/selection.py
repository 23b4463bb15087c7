"""One table out of many, and contribution bounding after a filter, as SQL for any engine.

Every window and join here stays within one unit, so removing a unit changes no other unit's rows.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dprelease.engines.base import Dialect, Engine, Session
from dprelease.engines.sql import Query, sampled_sql
from dprelease.engines.stored import POSITION, RANK, UNIT, WEIGHT, Layout, to_numpy
from dprelease.predicate import Predicate
from dprelease.schema import Schema
from dprelease.schema.links import inherited, lineage
from dprelease.schema.relations import relations


def with_ancestors(engine: Engine, name: str) -> Engine:
    """Every row of one linked table, with its ancestors' columns. A row has exactly one parent."""
    schema, tables = engine.schema, relations(engine.schema)
    source = child = tables[name].sql
    for parent in (tables[ancestor] for ancestor in lineage(schema.links, name)[1:]):
        key = parent.fields[parent.key or ""].link
        source += f" JOIN {parent.sql} ON {child}.k0 = {parent.sql}.{key}"
        child = parent.sql
    found = inherited(schema.tables, schema.links, name).values()
    fields = [
        f"{tables[table].sql}.{tables[table].fields[column.name].stored} AS c{number}"
        for number, (table, column) in enumerate(found)
    ]
    fields += [f"{tables[name].sql}.{own}" for own in (POSITION, RANK, UNIT)]
    sql = f"SELECT {', '.join(fields)} FROM {source}"
    return engine.derive(lambda session: sql, schema.table(name).with_max_rows(None))


def of_view(engine: Engine, sql: Callable[[Session], str], schema: Schema) -> Engine:
    """The rows of a unit-local SELECT that gives `schema`'s stored columns and the unit."""
    columns = ", ".join(Layout(schema).names.values())

    def ranked(session: Session) -> str:
        rows, salt = f"({sql(session)}) AS viewed", f"CAST({UNIT} AS STRING)"
        if not engine.schema.tables:  # there a unit's number depends on the other units
            salts = f"SELECT {UNIT}, MIN({RANK}) AS salt FROM t0 GROUP BY {UNIT}"
            rows, salt = f"{rows} JOIN ({salts}) AS salts USING ({UNIT})", "salt"
        rank = session.dialect.hash(f"{salt}, {columns}")
        return f"SELECT {columns}, 0 AS {POSITION}, {rank} AS {RANK}, {UNIT} FROM {rows}"

    return engine.derive(ranked, schema.with_max_rows(None))


def unit_sizes(engine: Engine, where: Predicate) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each number of matching rows that some unit has, rising, and how many units have it."""
    size = f"SUM({WEIGHT})" if engine.schema.weight else "COUNT(*)"
    sizes = f"SELECT CAST({size} AS BIGINT) AS size FROM {_matching(engine, where)} GROUP BY {UNIT}"
    found = engine.aggregate(
        f"SELECT size, COUNT(*) AS units FROM ({sizes}) AS sizes GROUP BY size"
    ).sort_by("size")
    return to_numpy(found["size"]), to_numpy(found["units"])


def bounded(engine: Engine, where: Predicate, max_rows: int) -> Engine:
    """At most `max_rows` of each unit's matching rows, whatever the schema's own limit."""
    layout = Layout(engine.schema.with_max_rows(max_rows))
    first_by = layout.name(layout.first_by) if layout.first_by else None
    weight = WEIGHT if layout.schema.weight else None
    sql = bounding_sql(
        _matching(engine, where),
        list(layout.names.values()),
        engine.dialect,
        max_rows,
        first_by=first_by,
        weight=weight,
    )
    return engine.derive(lambda session: sql, layout.schema)


def bounding_sql(
    rows: str,
    columns: list[str],
    dialect: Dialect,
    max_rows: int,
    *,
    first_by: str | None = None,
    weight: str | None = None,
) -> str:
    """Each unit's first `max_rows` rows by `first_by`, or else a systematic sample of as many."""
    fields = ", ".join([*columns, POSITION, RANK, UNIT])
    unit, each = f"PARTITION BY {UNIT}", weight or "1"
    order = ", ".join(filter(None, (first_by, RANK)))
    along = f"SUM({each}) OVER ({unit} ORDER BY {order} ROWS UNBOUNDED PRECEDING)"
    placed = (
        f"SELECT *, CAST({along} AS {dialect.wide if weight else 'BIGINT'}) AS along, "
        f"SUM({each}) OVER ({unit}) AS size, MIN({RANK}) OVER ({unit}) & {2**62 - 1} AS draw "
        f"FROM {rows}"
    )
    kept = sampled_sql(dialect, each, max_rows)
    if first_by:
        kept = f"CAST(LEAST({each}, {int(max_rows)} - along + {each}) AS BIGINT)"
    return (
        f"SELECT {fields}{f', kept AS {weight}' if weight else ''} "
        f"FROM (SELECT *, {kept} AS kept FROM ({placed}) AS placed) AS sampled WHERE kept > 0"
    )


def _matching(engine: Engine, where: Predicate) -> str:
    condition = Query(Layout(engine.schema), engine.dialect).condition(where)
    return f"(SELECT * FROM t0 WHERE {condition}) AS matching"
