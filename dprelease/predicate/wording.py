"""A condition in the schema's own words, as text that parses back to the same condition."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC
from typing import cast

from dprelease.accounting.values import Ranges, Span, Texts, Values, after, before
from dprelease.predicate.literals import day_around, domain, only_null
from dprelease.schema import CategoryColumn, Column, DatetimeColumn, times

# A column with one of these names is always written in double quotes.
GRAMMAR_WORDS = frozenset(
    ("and", "or", "not", "in", "is", "between", "null", "true", "false", "cast", "as")
)


def condition_text(column: Column, values: Values) -> str:
    """The text for a set that is neither empty nor the column's whole domain."""
    name = quoted_name(column.name)
    inside, outside = values - only_null(column), domain(column) - values - only_null(column)
    if not inside or not outside:
        return f"{name} IS NULL" if values.null else f"{name} IS NOT NULL"
    terms = _terms(column, name, inside, outside) + [f"{name} IS NULL"] * values.null
    return terms[0] if len(terms) == 1 else f"({' OR '.join(terms)})"


def quoted_name(name: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in GRAMMAR_WORDS
    return name if plain else _quoted(name, '"')


def _quoted(text: str, mark: str = "'") -> str:
    return mark + text.replace(mark, mark * 2) + mark


def _terms(column: Column, name: str, inside: Values, outside: Values) -> list[str]:
    """Alternatives that together hold for `inside`, which like `outside` has no null."""
    if isinstance(inside, Texts):
        return [_membership(name, [_quoted(t) for t in sorted(inside.named)], inside.others)]
    outside = cast(Ranges, outside)
    if column.listed:
        kept, dropped = _labels(column, inside), _labels(column, outside)
        negated = len(dropped) < len(kept)
        return [_membership(name, dropped if negated else kept, negated)]
    points = [_point(column, span) for span in inside.spans]
    holes = [_point(column, span) for span in outside.spans]
    if all(holes) and not all(points) and len(holes) < len(points):
        return [_membership(name, holes, negated=True)]
    stretches = [span for span, point in zip(inside.spans, points, strict=True) if not point]
    listed = [_membership(name, [p for p in points if p], negated=False)] if any(points) else []
    return listed + [_stretch(column, name, span) for span in stretches]


def _labels(column: CategoryColumn, codes: Ranges) -> list[str]:
    return [_quoted(label) for code, label in enumerate(column.labels) if code in codes]


def _membership(name: str, literals: Sequence[str], negated: bool) -> str:
    if len(literals) == 1:
        return f"{name} {'<>' if negated else '='} {literals[0]}"
    return f"{name} {'NOT IN' if negated else 'IN'} ({', '.join(literals)})"


def _point(column: Column, span: Span) -> str:
    """The one literal that names the whole span, or "" if there is none."""
    first = _literal(column, span[0], 0)
    if span[0] == span[1] and column.temporal:
        return _instant(column, int(span[0]))
    return first if first == _literal(column, span[1], 1) else ""


def _stretch(column: Column, name: str, span: Span) -> str:
    low, high = span
    above = _limit(column, (">=", low, 0), (">", before(low), 1))
    below = _limit(column, ("<=", high, 1), ("<", after(high), 0))
    if before(low) not in domain(column):
        return f"{name} {' '.join(below)}"
    if after(high) not in domain(column):
        return f"{name} {' '.join(above)}"
    if (above[0], below[0]) == (">=", "<="):
        return f"{name} BETWEEN {above[1]} AND {below[1]}"
    return f"{name} {' '.join(above)} AND {name} {' '.join(below)}"


def _limit(
    column: Column, closed: tuple[str, float, int], strict: tuple[str, float, int]
) -> tuple[str, str]:
    """The closed form of a limit, unless the strict one is plainer: `< 10`, not `<= 9.99…`."""
    whole = column.type == "integer" or strict[1] not in domain(column)
    forms = [closed] if whole else [closed, strict]
    texts = [(sign, _literal(column, value, end)) for sign, value, end in forms]
    return min(texts, key=lambda form: len(form[1]))


def _literal(column: Column, value: float, end: int) -> str:
    """A value that is the start (`end` 0) or the end (1) of a span."""
    if not column.temporal:
        return repr(value).removesuffix(".0")
    if day_around(column, int(value))[end] != value:
        return _instant(column, int(value))
    return _quoted(times.wall_clock(int(value), column.timezone).date().isoformat())


def _instant(column: DatetimeColumn, instant: int) -> str:
    clock = times.wall_clock(instant, column.timezone)
    if clock.fold:  # clocks went back, and this is the second time that they show it
        clock = times.wall_clock(instant).replace(tzinfo=UTC)
    return _quoted(clock.isoformat(" "))
