"""The request for a synthetic table: checked against the schema, then planned."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar, cast

from pydantic import SkipValidation

from dprelease.arguments import names, whole_number
from dprelease.errors import InputError
from dprelease.family import METHOD, Flag, Listed, Method, Request, Whole, option, release_function
from dprelease.metering import Meter, Rows
from dprelease.release import Output, Procedure, Release, choose
from dprelease.releases.synthetic.hints import Hints, read_hints
from dprelease.releases.synthetic.methods import METHODS, Fit, Traits
from dprelease.releases.synthetic.one_table import (
    GAUSSIAN_FROM,
    check_columns,
    fit_table,
    keys_share,
    rule_notes,
    text_notes,
)
from dprelease.releases.synthetic.result import (
    MOST_ROWS,
    LinkedSynthetic,
    Synthetic,
    drawn,
    files_in,
)
from dprelease.schema import Column, Schema, fold


class SyntheticRequest(Request[Synthetic]):
    """Made-up rows that resemble the real ones, and can be published in their place.

    Examples
    --------
    >>> rule = "age < 16 AND married = 'yes'"
    >>> releases.synthetic(people, epsilon=1, target="income", impossible=[rule]).table
    """

    result: ClassVar[type[Release]] = Synthetic
    methods = METHODS

    columns: Listed[str] | None = option(
        "Only these. Default: all but the unit's identifier.",
        default=None,
        kw_only=False,
        flag=Flag("COL,COL", parse=names),
    )
    rows: Annotated[int | None, Whole(1, MOST_ROWS)] = option(
        "How many; of linked tables, how many units. Default: a noisy count.", default=None
    )
    method: str = option(METHOD, default="auto", flag=Flag("M"))
    marginals: Listed[SkipValidation[Sequence[str]]] = option(
        "Sets of columns whose joint counts matter most.",
        default=(),
        flag=Flag(
            "COL,COL",
            name="--marginal",
            type=list[str],
            parse=lambda typed: [names([text]) for text in typed],
        ),
    )
    target: str | None = option("A column that users will predict.", default=None, flag=Flag("COL"))
    impossible: Listed[str] = option(
        "Rows that cannot occur, in SQL. No made-up row will match.",
        default=(),
        flag=Flag("PREDICATE"),
    )
    units: bool = option(
        "Group one table's rows into made-up units. Linked tables always are.", default=False
    )
    references: Listed[str] = option(
        "A column that holds a public table's key, where their names do not show it.",
        default=(),
        flag=Flag("COL=TABLE.KEY", name="--reference"),
    )

    def release(self) -> Synthetic:
        if not (self.units or self.data.schema.tables):
            return super().release()
        from dprelease.releases.synthetic.linked.request import procedure

        return cast(Synthetic, self.data.release(procedure(self), **self.terms))

    def check_output(self, path: Path) -> None:
        if self.data.schema.tables:
            LinkedSynthetic.check_output(path)
            files_in(path, self.data.schema.links)
        else:
            super().check_output(path)

    def remarks(self, release: Release) -> list[str]:
        if not self.data.schema.tables or release.order is not None:
            return []
        sizes = ", ".join(f"{rows:,} {name}" for name, rows in release.record["table_rows"].items())
        return [f"Made {sizes}. Without --out FOLDER/, only the first table is printed."]

    def procedure(self) -> Procedure[Synthetic]:
        if self.references:
            raise InputError("References are for linked tables that are made together.")
        data, terms, rows = self.data, self.terms, self.rows
        name, chosen = choose(METHODS, self.method)
        included = _columns(data.schema, self.columns)
        check_columns(included, has_delta=data.offers_delta(terms))
        count = None if rows is None else whole_number(rows, "rows", 1, MOST_ROWS)
        hints = read_hints(data.schema, included, self.marginals, self.target, self.impossible)
        if (hints.marginals or hints.target) and not chosen.traits.guided:
            guided = ", ".join(key for key, each in METHODS.items() if each.traits.guided)
            raise InputError(
                f"Method {name} cannot use marginals or a target. These can: {guided}."
            )
        names = [column.name for column in included]
        wide = len(included) >= GAUSSIAN_FROM or self.rho is not None
        return Procedure(
            result=Synthetic,
            method=name,
            parameters=self.parameters(
                columns=names,
                rows=count,
                marginals=[list(marginal) for marginal in hints.marginals],
                target=hints.target,
                impossible=[rule.text for rule in hints.impossible],
            ),
            columns=names,
            run=partial(_run, included, count, chosen, hints),
            gaussian=wide and data.offers_delta(terms),
            keys=keys_share(included),
            row_linear=not keys_share(included),
        )


class LinkedRequest(SyntheticRequest):
    """What `synthetic` is on linked tables, whose result has a class of its own.

    Examples
    --------
    >>> releases.synthetic(clinic, epsilon=1).tables["visits"]
    """

    result = LinkedSynthetic


synthetic = release_function("synthetic", SyntheticRequest)


def _columns(schema: Schema, names: Sequence[str] | None) -> list[Column]:
    identifier = fold(schema.unit.column or "")
    if names is None:
        names = [name for name in schema.columns if fold(name) != identifier]
    columns = [schema.column(name) for name in names]
    for column in columns:
        if fold(column.name) == identifier:
            raise InputError(
                f"{column.name!r} identifies units, and synthetic rows belong to none. "
                "For made-up units, leave it out and give --units."
            )
    return columns


def _run(
    columns: list[Column],
    count: int | None,
    method: Method[Fit, Traits],
    hints: Hints,
    meter: Meter,
    rows: Rows,
) -> Output:
    synthesizer, total = fit_table(meter, rows, columns, method, hints)
    output = drawn(synthesizer, count, total, meter)
    output.details["notes"][:0] = _notes(rows.schema, columns) + rule_notes(synthesizer)
    return output


def _notes(schema: Schema, columns: list[Column]) -> list[str]:
    notes = ["Every row is made up. Relations that the method did not measure may be lost."]
    if schema.unit.column or schema.max_rows > 1:
        notes.append(
            "The synthetic rows are independent of each other and carry no identifier: they do "
            "not show which rows belong to one unit, or how many rows a unit has."
            + " --units makes up units too."
            * bool(schema.unit.column and not (schema.unit.per or schema.weight))
        )
    return notes + text_notes(columns)
