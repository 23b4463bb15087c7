"""Valuing a protected data set: from a paid summary, or exactly and outside the guarantee."""

import warnings
from ast import literal_eval
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from dprelease.dataset import Dataset
from dprelease.engines.base import Table
from dprelease.errors import Error, InputError
from dprelease.family import METHOD, Flag, Listed, Request, option, release_function
from dprelease.release import Procedure, Release, Terms
from dprelease.releases.common.confidence import CONFIDENCE
from dprelease.releases.common.options import Confidence
from dprelease.schema import Schema
from dprelease.valuation import plot
from dprelease.valuation.estimators import named
from dprelease.valuation.methods import METHODS
from dprelease.valuation.owners import Owner, identified
from dprelease.valuation.procedure import sampling_facts, summary_procedure, surrogate_of
from dprelease.valuation.result import PrivateValues, Valuation
from dprelease.valuation.settings import MODELS, Options, Settings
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
_OWNER = "One owner"


class ValueRequest(Request[Valuation], Settings):
    """What each row, or each group named by column `by`, is worth for predicting `target`.

    - With `epsilon` and `by`, the values are differentially private and fit to publish.
    - With `epsilon` alone, the result is `PrivateValues` under joint differential privacy: a line
      for every row, or only for one `owner` or for `owner_rows`. Its `release` is the summary that
      was paid for.
    - With `not_private`, the values are exact. That costs nothing, and is noted in the ledger.

    Examples
    --------
    >>> valuation.value(people, target="income", validation="public.csv", by="source", epsilon=1)
    """

    result = Valuation
    methods = METHODS

    target: str = option("The column to predict.", flag=Flag("COL"))
    validation: Any = option(
        "PUBLIC rows to judge by. The features are the schema's columns that they have.",
        flag=Flag("FILE", type=Path),
        is_file=True,
    )
    by: str | None = option(
        "Value this column's groups, which may be published. A row's value is for its owner only.",
        default=None,
        flag=Flag("COL"),
    )
    method: str = option(METHOD, default="auto", flag=Flag("M"))
    confidence: Confidence = option("The level of model_low and model_high.", default=CONFIDENCE)
    owner: Any = option(
        "Only this unit's rows.", default=None, flag=Flag("ID", panel=_OWNER), in_plans=False
    )
    owner_rows: Any = option(
        "Only these rows.", default=None, flag=Flag("FILE", panel=_OWNER, type=Path), in_plans=False
    )
    not_private: bool = option("Exact values, for the curator only.", default=False, in_plans=False)

    @classmethod
    def for_command(cls) -> type["ValueCommand"]:
        return ValueCommand

    @cached_property
    def study(self) -> Study:
        given = {
            key: getattr(self, key) for key in self.model_fields_set & {*Settings.model_fields}
        }
        asked = {key: getattr(self, key) for key in ("target", "validation", "by", "method")}
        return Study(self.data.schema, options=given, **asked)

    def procedure(self) -> Procedure[Valuation]:
        schema, gaussian = self.data.schema, self.rho is not None
        if self.study.method.out_of_sample is None:
            raise InputError(
                f"{self.study.method.name} judges each row by models of the other real rows, so "
                "has no private form. Ask for it with --not-private, or choose another method."
            )
        public = self.data.public_input(self.validation, "validation set")
        found = summary_procedure(
            self.study, max_rows=schema.max_rows, gaussian=gaussian, confidence=self.confidence
        )
        return replace(found, public_inputs=[public])

    def release(self) -> Valuation:
        data, study = self.data, self.study
        owners = (self.owner is not None) + (self.owner_rows is not None)
        if owners and (self.by or self.not_private or not self.name or owners > 1):
            raise InputError(
                "To serve an owner, value by row with an epsilon and a name, so that one paid "
                "summary serves them all. Give the owner or their rows, not both."
            )
        if self.not_private:
            return _exact(data, study, self.terms)
        if (self.checkpoint or self.merge) and not self.name:
            raise InputError("A checkpoint is of one paid summary, so give the release a name.")
        owner = None if self.owner is None else identified(self.owner, data.schema)
        given = self.owner_rows
        given = None if given is None else _owners_rows(given, data.schema, study)
        if self.by and self.method == "auto" and study.method.closed_form and not self.dry_run:
            warnings.warn(
                f"These values will be {study.what_is_valued}. To value your own model, give it.",
                stacklevel=2,
            )
        release = super().release()
        if self.dry_run:
            return release
        if study.groups:
            evidence = partial(plot.of_noisy_groups, study, release.table, release.state)
            return replace(release, evidence=evidence)
        if given is not None:
            return _for_owner(release, study, given)
        if "max_rows" in release.record:  # which the release may have had to find
            data = data.bounded(release.record["max_rows"])
        positions, table = _private_rows(data, study, owner)
        if owner is not None:
            return _for_owner(release, study, table)
        return _by_row(release, study, positions, table, _ALL_ROWS)


value = release_function("value", ValueRequest)


class ValueCommand(ValueRequest):
    param: Listed[str] = option(
        "A parameter of the model.", default=(), flag=replace(MODELS, metavar="KEY=VALUE")
    )

    def release(self) -> Valuation:
        if not self.not_private and self.epsilon is None and self.rho is None:
            raise InputError(
                "Give --epsilon, or --not-private for exact values that stay with you."
            )
        if self.param and self.model is None:
            raise InputError("--param needs --model.")
        given = {key: getattr(self, key) for key in self.model_fields_set - {"param"}}
        if self.model is not None:
            pairs = (parameter.partition("=") for parameter in self.param)
            given["model"] = named(self.model, {key: _literal(text) for key, _, text in pairs})
        try:
            return ValueRequest.of(given).release()
        except (ValueError, AttributeError) as error:
            if isinstance(error, Error) or not (self.model or self.scoring):
                raise
            raise Error(f"The model or scorer failed: {error}") from None

    def writes_release(self) -> bool:
        return self.by is not None

    def remarks(self, release: Release) -> list[str]:
        said = []
        if release.record.get("converged") is False:
            said.append(
                f"Stopped before convergence, at {release.record['samples']:,} samples. "
                "See std_error, or raise --permutations."
            )
        if self.owner is not None and not self.dry_run and release.table.empty:
            said.append("No rows belong to that owner.")
        if self.checkpoint and Path(self.checkpoint).exists():
            said.append(f"{self.checkpoint} is a private file: guard it like the data.")
        return said


def _literal(text: str) -> Any:
    try:
        return literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def owner_values(
    summary: Release, rows: Any, *, validation: Any, **options: Unpack[Options]
) -> PrivateValues:
    """The values of an owner's own rows. It needs no data set, and costs nothing.

    Parameters
    ----------
    summary
        A valuation by row.
    rows
        The owner's file or DataFrame.
    validation
        The rows that the summary was made with.
    options
        By default the summary's. A model or scorer that is an object has to be given again.

    Examples
    --------
    >>> owner_values(ledger.show("summary"), "mine.csv", validation="public.csv").table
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


def _exact(data: Dataset, study: Study, terms: Terms) -> PrivateValues:
    unused = [key for key, given in terms.items() if given is not None and given is not False]
    if unused := [key for key in unused if key not in ("purpose", "progress", "call")]:
        raise InputError(f"Exact values are not charged or stored, so take no {unused[0]}.")
    players = f"each {study.groups.name}" if study.groups else "each row"
    entry = data.note(
        f"Exact {study.method.name} values of {players} were computed for the curator: not private",
        purpose=terms.get("purpose"),
    )
    positions, table = _private_rows(data, study, None)
    task = study.task(table)
    if study.method.name == "gradient":  # nothing is lost by saying that it diverged
        task = replace(task, forgiving=False)
    study.try_on(task)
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
    if notes := study.notes_on_failures(lambda: task):
        record["notes"] = notes
    if study.groups:
        values = study.group_table(found)
    else:
        share = _one_copy_each(table, data.schema).weight / table.weight
        errors = None if found.std_errors is None else share * found.std_errors
        values = with_values(positions, Values(share * found.values, errors))
    evidence = partial(plot.of_exact_values, study, task, found)
    return PrivateValues(values, record | sampling_facts(found), data.schema, evidence=evidence)


def _for_owner(summary: Valuation, study: Study, table: Table) -> PrivateValues:
    return _by_row(summary, study, decoded(table, study.columns), table, _ONE_OWNER)


def _by_row(
    summary: Valuation, study: Study, players: pd.DataFrame, table: Table, notice: str
) -> PrivateValues:
    surrogate = surrogate_of(study, summary)
    found = study.row_values(surrogate, _one_copy_each(table, summary.schema))
    return PrivateValues(
        with_values(players, found),
        summary.record | sampling_facts(found) | {"private": notice},
        summary.schema,
        replayed=summary.replayed,
        evidence=partial(plot.of_surrogate, study, surrogate),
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
