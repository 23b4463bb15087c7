"""A schema's views: unit-local queries that stand in for a table."""

from dprelease.engines import selection
from dprelease.engines.base import Engine
from dprelease.schema import Schema


def view_schema(schema: Schema, name: str) -> Schema:
    from dprelease.sql.views import View  # sqlglot is slow to load

    return View(schema, name).schema


def has_one_row_a_unit(schema: Schema, name: str) -> bool:
    from dprelease.sql.views import View

    return View(schema, name).one_row_a_unit


def view_engine(engine: Engine, name: str) -> Engine:
    from dprelease.sql.views import View

    view = View(engine.schema, name)
    return selection.of_view(engine, view.sql, view.schema)
