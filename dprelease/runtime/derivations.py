"""Tables that are derived from a stored release at no cost, and the recipes that make them again.

Recipes are kept beside the chain, not in it, so that free commands leave the history as it is.
Nothing is taken from them on trust: a file matches only if its recipe makes it again.
"""

import json
import secrets
import warnings
from typing import Any

import pandas as pd
import sqlalchemy as sa

from dprelease import formats
from dprelease.errors import InputError, LedgerError
from dprelease.ledger.chain import sha256
from dprelease.ledger.matching import Recipe, tables_of
from dprelease.ledger.store import Store
from dprelease.ledger.tables import recipes
from dprelease.metering.meter import Progress
from dprelease.release import Release


def derive(
    store: Store, release: Release, step: str, progress: Progress | None = None, **options: Any
) -> Release:
    """Follow one of the steps that `follow` knows, and keep its recipe."""
    if step == "sample" and options.get("seed") is None:
        options["seed"] = secrets.randbelow(10**15)
    derived = follow(release, step, options, progress)
    about = {"charge": release.record["entry"], "recipe": json.dumps([step, options])}
    sizes = {sha256(formats.to_csv(table)): len(table) for table in tables_of(derived)}
    try:
        with store.writing() as connection:
            recipes.create(connection, checkfirst=True)
            for digest, rows in sizes.items():
                same = {"charge": about["charge"], "csv_sha256": digest}
                connection.execute(recipes.delete().filter_by(**same))
                connection.execute(recipes.insert().values(**about, csv_sha256=digest, rows=rows))
    except (InputError, LedgerError):
        warnings.warn(
            "The ledger cannot be written to, so `audit --match` will not know this table.",
            stacklevel=2,
        )
    return derived


def follow(release: Any, step: str, options: Any, progress: Progress | None = None) -> Release:
    if step == "tidy":
        tidied: Release = release.tidy(**options)
        return tidied
    if step == "sample":
        shown = {"progress": progress} if release.family.startswith("synthetic") else {}
        table = release.sample(**options, **shown)
    elif step == "rules":
        table = release.rules(**options)
    elif "questions" in options:
        table = release.answer(pd.DataFrame(**options["questions"]))
    elif release.family == "histogram":
        table = release.marginal(options["by"], **options["range"])
    else:
        table = release.answer([options["range"]]).iloc[:, 2:]
    derived: Release = release.derived(table)
    return derived


def stored_recipes(connection: sa.Connection) -> list[Recipe]:
    if not sa.inspect(connection).has_table(recipes.name):
        return []
    rows = connection.execute(recipes.select().order_by(recipes.c.charge, recipes.c.csv_sha256))
    return [Recipe(row.charge, row.csv_sha256, row.rows, *json.loads(row.recipe)) for row in rows]
