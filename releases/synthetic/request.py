"""The request for a synthetic table: checked against the schema, then planned."""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Annotated

from pydantic import SkipValidation

from dprelease.arguments import names, whole_number
from dprelease.errors import InputError
from dprelease.family import METHOD, Flag, Listed, Method, Request, Whole, option, release_function
from dprelease.metering import Meter, Rows
from dprelease.release import Output, Procedure, choose
from dprelease.releases.synthetic.hints import Hints, read_hints
from dprelease.releases.synthetic.methods import METHODS, Fit, Traits
from dprelease.releases.synthetic.result import MOST_ROWS, Synthetic, most_rows
from dprelease.releases.synthetic.survey import Survey, take_survey
from dprelease.releases.synthetic.synthesizer import Synthesizer
from dprelease.schema import Column, Schema, TextColumn, fold

MOST_COLUMNS = 300
_GAUSSIAN_FROM = 4  # columns: Laplace noise is the smaller over a dozen measurements or fewer
_MOST_FOR_KEYS = Fraction(1, 2)


class SyntheticRequest(Request[Synthetic]):
    """Made-up rows that resemble the real ones, and can be published in their place.

    Examples
    --------
    >>> rule = "age < 16 AND married = 'yes'"
    >>> releases.synthetic(people, epsilon=1, target="income", impossible=[rule]).table
    """

    result = Synthetic
    methods = METHODS

    columns: Listed[str] | None = option(
        "Only these. Default: all but the unit's identifier.",
        default=None,
        kw_only=False,
        flag=Flag("COL,COL", parse=names),
    )
    rows: Annotated[int | None, Whole(1, MOST_ROWS)] = option(
        "How many. Default: a noisy count of the real rows.", default=None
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

    def procedure(self) -> Procedure[Synthetic]:
        data, terms, rows = self.data, self.terms, self.rows
        name, chosen = choose(METHODS, self.method)
        included = _columns(data.schema, self.columns)
        count = None if rows is None else whole_number(rows, "rows", 1, most_rows(len(included)))
        hints = read_hints(data.schema, included, self.marginals, self.target, self.impossible)
        if (hints.marginals or hints.target) and not chosen.traits.guided:
            guided = ", ".join(key for key, each in METHODS.items() if each.traits.guided)
            raise InputError(
                f"Method {name} cannot use marginals or a target. These can: {guided}."
            )
        names = [column.name for column in included]
        texts = [column.name for column in included if column.textual]
        if texts and not data.offers_delta(terms):
            raise InputError(
                f"Column {texts[0]!r} is text, and finding its values privately needs a delta. "
                "List them in the schema as a category if they are public knowledge, name only "
                "the other columns, or give a delta."
            )
        wide = len(included) >= _GAUSSIAN_FROM or self.rho is not None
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
            keys=min(Fraction(2 * len(texts), len(included) + 3), _MOST_FOR_KEYS),
            row_linear=not texts,
            needs_records=True,
        )


synthetic = release_function("synthetic", SyntheticRequest)


def _columns(schema: Schema, names: Sequence[str] | None) -> list[Column]:
    identifier = fold(schema.unit.column or "")
    if names is None:
        names = [name for name in schema.columns if fold(name) != identifier]
    columns = [schema.column(name) for name in names]
    if not 1 <= len(columns) <= MOST_COLUMNS:
        raise InputError(
            f"A synthetic table has 1 to {MOST_COLUMNS} columns, not {len(columns)}. "
            "Name the columns that you need."
        )
    for column in columns:
        if fold(column.name) == identifier:
            raise InputError(
                f"{column.name!r} identifies units, and synthetic rows belong to none."
            )
        if not (column.bounded or column.textual):
            raise InputError(
                f"Column {column.name!r} needs `min` and `max` in the schema to be synthesized. "
                "Add public ones (loose bounds cost little), or name only the other columns."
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
    # One column has no relations, so its own histogram gets the whole budget.
    fitter = METHODS["independent"] if len(columns) == 1 else method
    survey = take_survey(meter, rows, columns, fitter.traits.survey_share)
    model = fitter.run(survey, hints)
    synthesizer = Synthesizer(survey.columns, model, hints.impossible, method.traits.centres)
    drawn = count or min(round(survey.total), most_rows(len(columns)))
    table = synthesizer.draw(drawn, meter.random, lambda done: meter.progress(0.9 + done / 10, 1))
    details = {
        "rows": drawn,
        "noisy_row_count": round(survey.total),
        "notes": _notes(rows.schema, survey, capped=count is None and drawn < round(survey.total)),
    }
    return Output(table, details, synthesizer.to_plain())


def _notes(schema: Schema, survey: Survey, *, capped: bool) -> list[str]:
    notes = ["Every row is made up. Relations that the method did not measure may be lost."]
    if schema.unit.column or schema.max_rows > 1:
        notes.append(
            "The synthetic rows are independent of each other and carry no identifier: they do "
            "not show which rows belong to one unit, or how many rows a unit has."
        )
    notes += [
        f"{column.name!r} keeps only the values that were found privately. The rest are empty."
        for bins in survey.columns
        if isinstance(column := bins.scale.column, TextColumn)
    ]
    if capped:
        notes.append("The noisy row count is more than one table holds. Sample further rows.")
    return notes
