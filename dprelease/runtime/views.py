"""A schema's views: unit-local queries that stand in for a table."""

from dprelease.engines.base import Engine
from dprelease.errors import InputError
from dprelease.schema import Schema


def view_schema(schema: Schema, name: str) -> Schema:
    raise InputError(f"The view {name!r} cannot be read yet.")


def view_engine(engine: Engine, name: str) -> Engine:
    raise InputError(f"The view {name!r} cannot be read yet.")
