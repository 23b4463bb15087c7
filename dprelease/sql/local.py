"""A DuckDB with no access to files, for public tables and noisy results but no private row."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa

from dprelease.errors import InputError


def run(sql: str, tables: Mapping[str, pa.Table]) -> pa.Table:
    with _database(os.getpid()).cursor() as cursor:
        for name, table in tables.items():
            cursor.register(name, table)
        try:
            return pa.table(cursor.sql(sql))
        except (duckdb.Error, pa.ArrowException) as error:
            reason = str(error).splitlines()[0].split("Error: ", 1)[-1]
            raise InputError(f"The query cannot be worked out. {reason:.300}") from None


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": "1GB",
        "temp_directory": "",
        "threads": 1,  # so that a replay gives the same rows in the same order
        "enable_external_access": False,
        "lock_configuration": True,
    }
    return duckdb.connect(config=settings)
