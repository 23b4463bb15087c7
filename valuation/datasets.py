"""Valuing a protected data set: from a paid summary, or exactly and outside the guarantee."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from dprelease.dataset import Dataset
from dprelease.engines.base import Table
from dprelease.errors import InputError
from dprelease.release import Release, Terms
from dprelease.schema import Schema
from dprelease.valuation import budgeted, plots
from dprelease.valuation.owners import Owner, identified
from dprelease.valuation.release import PrivateValues, Valuation
from dprelease.valuation.settings import Options
from dprelease.valuation.study import Study, with_values
from dprelease.valuation.tables import Source, decoded, encoded
from dprelease.valuation.task import Values

NO_GUARANTEE = "none: these exact values are not private"
_EXACT = "NOT PRIVATE: for the curator only. Sharing these values voids the guarantee"
_GIVES_AWAY = "With the stored summary, a row's value can give back that row's label and features"
_ALL_ROWS = (
    "PRIVATE: this table is for the curator only. An owner may see the values of their own rows, "
    f"without the row numbers. {_GIVES_AWAY}, whatever the epsilon, so guard it like the data"
)
_ONE_OWNER = (
    f"PRIVATE: this table is for the owner of these rows only. {_GIVES_AWAY}, whatever the "
    "epsilon, so the owner should not show even a value to anyone else"
)


class Keywords(Terms, Options):
    """The terms of the charge, and the options of the method."""


def value(
    data: Dataset,
    *,
    target: str,
    validation: Any,
    by: str | None = None,
    method: str = "auto",
    owner: Any = None,
    owner_rows: Any = None,
    not_private: bool = False,
    **keywords: Unpack[Keywords],
) -> Valuation:
    """What each row, or each group named by column `by`, is worth for predicting `target`.

    `validation` is a PUBLIC file or DataFrame. The features are the schema's columns that it has.

    - With `epsilon` and `by`, the values are differentially private and fit to publish.
    - With `epsilon` alone, the result is `PrivateValues` under joint differential privacy: a line
      for every row, or only for one `owner` (a value of the unit's column) or for `owner_rows`
      (a file or DataFrame). Its `release` is the summary that was paid for.
    - With `not_private`, the values are exact. That costs nothing, and is noted in the ledger.
    """
    options, terms = _split(keywords)
    study = Study(
        data.schema, target=target, validation=validation, by=by, method=method, options=options
    )
    if (owner is not None or owner_rows is not None) and (
        by or not_private or not terms.get("name") or (owner is not None and owner_rows is not None)
    ):
        raise InputError(
            "To serve an owner, value by row with an epsilon and a name, so that one paid summary "
            "serves them all. Give the owner or their rows, not both."
        )
    if not_private:
        return _exact(data, study, terms)
    if (study.settings.checkpoint or study.settings.merge) and not terms.get("name"):
        raise InputError("A checkpoint belongs to one paid summary, so give the release a name.")
    public = data.public_input(validation, "validation set")
    owner = None if owner is None else identified(owner, data.schema)
    given = None if owner_rows is None else _owners_rows(owner_rows, data.schema, study)
    gaussian = terms.get("rho") is not None
    plan = budgeted.plan(study, max_rows=data.schema.max_rows, gaussian=gaussian)
    release = data.release(replace(plan, public_inputs=[public]), **terms)
    if terms.get("dry_run"):
        return release
    if study.groups:
        evidence = partial(plots.of_noisy_groups, study, release.table, release.state)
        return replace(release, evidence=evidence)
    if given is not None:
        return _for_owner(release, study, given)
    positions, table = _private_rows(data, study, owner)
    if owner is not None:
        return _for_owner(release, study, table)
    return _by_row(release, study, positions, table, _ALL_ROWS)


def owner_values(
    summary: Release, rows: Any, *, validation: Any, **options: Unpack[Options]
) -> PrivateValues:
    """The values of an owner's own `rows`, from a by-row summary and its validation rows.

    It needs no data set, and costs nothing. The method and options are those of the summary; a
    model or scorer that is an object has to be given again.
    """
    summary = getattr(summary, "release", None) or summary
    asked = summary.record.get("parameters", {})
    if not isinstance(summary, Valuation) or asked["by"] or "count" not in summary.table:
        raise InputError("This needs the summary of a valuation by row.")
    settings = asked["settings"] | options
    if settings["model"] and "model" not in options:
        raise InputError(f"Give the model that the summary was bought for: {settings['model']}.")
    study = Study(
        summary.schema,
        target=asked["target"],
        validation=validation,
        by=None,
        method=summary.record["method"],
        options=settings,
    )
    if study.parameters["validation_sha256"] != asked["validation_sha256"]:
        raise InputError("These are not the validation rows that the summary was made with.")
    return _for_owner(summary, study, _owners_rows(rows, summary.schema, study))


def _split(keywords: Keywords) -> tuple[Options, Terms]:
    if unknown := keywords.keys() - Keywords.__optional_keys__:
        raise InputError(f"A valuation takes no option {', '.join(map(repr, sorted(unknown)))}.")
    options = {key: given for key, given in keywords.items() if key in Options.__optional_keys__}
    terms = {key: given for key, given in keywords.items() if key not in options}
    return cast(Options, options), cast(Terms, terms)


def _exact(data: Dataset, study: Study, terms: Terms) -> PrivateValues:
    unused = [key for key, given in terms.items() if given is not None and given is not False]
    if unused := [key for key in unused if key != "purpose"]:
        raise InputError(f"Exact values are not charged or stored, so take no {unused[0]}.")
    players = f"each {study.groups.name}" if study.groups else "each row"
    entry = data.note(
        f"Exact {study.method.name} values of {players} were computed for the curator: not private",
        purpose=terms.get("purpose"),
    )
    positions, table = _private_rows(data, study, None)
    task = study.task(table)
    found = study.method.values(task, study.settings)
    record = {
        "entry": entry,
        "dataset": data.name,
        "family": "valuation",
        "method": study.method.name,
        "parameters": study.parameters,
        "where": data.predicate.text or None,
        "guarantee": NO_GUARANTEE,
        "private": _EXACT,
    }
    if study.groups:
        values = study.group_table(found)
    else:
        share = _one_copy_each(table, data.schema).weight / table.weight
        errors = None if found.std_errors is None else share * found.std_errors
        values = with_values(positions, Values(share * found.values, errors))
    evidence = partial(plots.of_exact_values, study, task, found)
    return PrivateValues(
        values, record | budgeted.sampling_facts(found), data.schema, evidence=evidence
    )


def _for_owner(summary: Valuation, study: Study, table: Table) -> PrivateValues:
    return _by_row(summary, study, decoded(table, study.columns), table, _ONE_OWNER)


def _by_row(
    summary: Valuation, study: Study, players: pd.DataFrame, table: Table, notice: str
) -> PrivateValues:
    stand_in = budgeted.stand_in_of(study, summary)
    found = study.row_values(stand_in, _one_copy_each(table, summary.schema))
    return PrivateValues(
        with_values(players, found),
        summary.record | budgeted.sampling_facts(found) | {"private": notice},
        summary.schema,
        replayed=summary.replayed,
        evidence=partial(plots.of_stand_in, study, stand_in),
        release=summary,
    )


def _owners_rows(source: Any, schema: Schema, study: Study) -> Table:
    return Source(source, schema, "owner's rows").read(study.columns)


def _one_copy_each(table: Table, schema: Schema) -> Table:
    """Without a unit column, a row's copies are other people, and their number is private."""
    return table if schema.unit.column else replace(table, weight=np.ones_like(table.weight))


def _private_rows(data: Dataset, study: Study, owner: Owner | None) -> tuple[pd.DataFrame, Table]:
    """PRIVATE: the positions and cells of all the rows, or of one owner's."""
    names = [*study.encoder.names, *([study.groups.name] if study.groups else [])]
    frame = data.private_rows([*names, owner.column] if owner else names)
    if owner:
        frame = frame[frame[owner.column] == owner.value]
    table = encoded(frame, names, data.schema)
    return pd.DataFrame({"row": np.asarray(frame.index)[table.position]}), table
