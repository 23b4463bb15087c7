"""The two ways in: the text of a predicate, and the WHERE clause of a parsed query."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dprelease.mechanisms.errors import InputError
from dprelease.predicate.predicate import Predicate
from dprelease.schema import Schema

if TYPE_CHECKING:
    from sqlglot import exp


def parse_predicate(text: str | None, schema: Schema) -> Predicate:
    """Read a filter such as `age >= 40 AND sex = 'F'`. Empty text selects every row."""
    return _parse(text, schema, rule=False)


def parse_rule(text: str, schema: Schema) -> Predicate:
    """Read an impossible combination: a predicate that may compare columns, as `leave < arrive`."""
    return _parse(text, schema, rule=True)


def impossible_rules(schema: Schema) -> list[Predicate]:
    """The schema's `impossible`, parsed."""
    rules = []
    for text in schema.impossible:
        try:
            rules.append(parse_rule(text, schema))
        except InputError as error:
            raise InputError(f"impossible: {text!r:.80}: {error}") from None
        if not rules[-1].text:
            raise InputError(f"impossible: {text!r:.80} holds for every row that can occur.")
    return rules


def _parse(text: str | None, schema: Schema, *, rule: bool) -> Predicate:
    if not isinstance(text, str | None):
        raise InputError("A predicate is text, such as \"age >= 40 AND sex = 'F'\".")
    if text is None or not text.strip():
        return Predicate.ALWAYS
    from dprelease.predicate.syntax import parse_condition
    from dprelease.predicate.translate import translate

    return Predicate(translate(parse_condition(text, schema), schema, rule=rule))


def from_expression(expression: exp.Expression | None, schema: Schema) -> Predicate:
    """Read a sqlglot condition or WHERE clause. The caller checks any table names in it."""
    if expression is None:
        return Predicate.ALWAYS
    from dprelease.predicate.translate import translate

    return Predicate(translate(expression, schema))
