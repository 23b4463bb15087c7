"""One table's synthesizer, from start to end. Linked tables run this once for each."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from dprelease.errors import InputError
from dprelease.family import Method
from dprelease.metering import Meter, Rows
from dprelease.releases.synthetic.hints import Hints, possible_rows
from dprelease.releases.synthetic.methods import METHODS, Fit, Traits
from dprelease.releases.synthetic.survey import take_survey
from dprelease.releases.synthetic.synthesizer import Synthesizer
from dprelease.schema import Column

MOST_COLUMNS = 300
GAUSSIAN_FROM = 4  # columns: Laplace noise is the smaller over a dozen measurements or fewer
_MOST_FOR_KEYS = Fraction(1, 2)


class Fitted(NamedTuple):
    synthesizer: Synthesizer
    total: float  # the noisy row count


def fit_table(
    meter: Meter, rows: Rows, columns: Sequence[Column], method: Method[Fit, Traits], hints: Hints
) -> Fitted:
    """Spends all of the meter."""
    # One column has no relations, so its own histogram gets the whole budget.
    fitter = METHODS["independent"] if len(columns) == 1 else method
    survey = take_survey(meter, rows, columns, fitter.traits.survey_share)
    rules = (*hints.impossible, *(rule for rule in survey.orders if rule not in hints.impossible))
    if survey.orders and len(possible_rows(columns, rules)):
        hints = replace(hints, impossible=rules)
    model = fitter.run(survey, hints)
    names = [bins.scale.column.name for bins in survey.columns]
    ruled = [[names[column] for column in pair] for pair in survey.ruled]
    ruled += [list(rule.columns) for rule in survey.orders if rule in hints.impossible]
    synthesizer = Synthesizer(
        survey.columns,
        model,
        hints.impossible,
        method.traits.centres,
        survey.heaps,
        sorted({(min(pair), max(pair)) for pair in ruled if len(set(pair)) == 2}),
    )
    return Fitted(synthesizer, survey.total)


def rule_notes(synthesizer: Synthesizer) -> list[str]:
    if not synthesizer.ruled:
        return []
    pairs = "; ".join(f"{one!r} with {other!r}" for one, other in synthesizer.ruled)
    return [
        "Some combinations were too rare to tell from none under the noise, and are left out as "
        f"if impossible, though a few real rows may have them: {pairs}."
    ]


def check_columns(columns: Sequence[Column], *, has_delta: bool) -> None:
    if not 1 <= len(columns) <= MOST_COLUMNS:
        raise InputError(
            f"A synthetic table has 1 to {MOST_COLUMNS} columns, not {len(columns)}. "
            "Name the columns that you need."
        )
    for column in columns:
        if not (column.bounded or column.textual):
            raise InputError(
                f"Column {column.name!r} needs `min` and `max` in the schema to be synthesized. "
                "Add public ones (loose bounds cost little), or name only the other columns."
            )
    if not has_delta and (text := next((c.name for c in columns if c.textual), None)):
        raise InputError(
            f"Column {text!r} is text, and finding its values privately needs a delta. "
            "List them in the schema as a category if they are public knowledge, name only "
            "the other columns, or give a delta."
        )


def keys_share(columns: Sequence[Column]) -> Fraction:
    """The share of epsilon that finds the values of text."""
    texts = sum(column.textual for column in columns)
    return min(Fraction(2 * texts, len(columns) + 3), _MOST_FOR_KEYS)


def text_notes(columns: Sequence[Column]) -> list[str]:
    return [
        f"{column.name!r} keeps only the values that were found privately. The rest are empty."
        for column in columns
        if column.textual
    ]
