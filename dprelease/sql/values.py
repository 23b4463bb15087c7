"""Building terms of the right types, so that no engine has to convert a value by itself."""

import operator
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

from dprelease.accounting.values import Ranges
from dprelease.errors import InputError
from dprelease.mechanisms.cost import exact
from dprelease.predicate.literals import ORDERINGS, Constant, equal_to, ordered
from dprelease.predicate.tree import balanced
from dprelease.schema import times
from dprelease.sql.terms import DAY, FALSE, TRUE, Kind, Term, call, constant, listed, real, whole

NUMBERS = ("integer", "float")
TIMES = ("date", "time")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_WHOLE = {"+": "add", "-": "subtract", "*": "multiply", "//": "quotient", "%": "remainder"}
_FOLDED = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_NOUNS = {"boolean": "true or false", "text": "text", "date": "a date", "time": "a time"}


class Mistyped(InputError):
    """A value is not of the type that its place needs. The caller says which."""


def is_constant(term: Term) -> bool:
    return term.op == "constant" and term.value is not None


def number(value: Fraction, *, is_whole: bool) -> Term:
    if value and not 1e-300 <= abs(value) <= 1e300:
        raise InputError("A number must be 0, or between 1e-300 and 1e300 in size.")
    return whole(int(value)) if is_whole and abs(value) < 2**63 else real(value)


def text(value: str) -> Term:
    return constant(value, "text")


def plain(term: Term) -> Term:
    """A category as its label, and a key as it was written."""
    if term.kind == "category":
        kind: Kind = "integer" if term.column.numbered else "text"
        labels = [whole(int(v)) if kind == "integer" else text(v) for v in term.column.labels]
        return call("label", kind, term, listed(*labels))
    if term.kind != "key":
        return term
    if term.column is None:
        raise InputError(
            "The unit's column can only be counted, grouped by, and compared with itself. To "
            "compute with it, list it under `columns`."
        )
    written = call("to text", "text", term)
    return call("to integer", "integer", written) if term.column.type == "integer" else written


def convert(term: Term, kind: Kind) -> Term:
    """`term` as `kind`, where SQL would do that unasked."""
    term = term if term.kind == kind else plain(term)
    if term.kind == kind:
        return term
    if term.kind == "null":
        return constant(None, kind)
    if kind in NUMBERS and term.kind == "boolean":
        return convert(case([(term, whole(1)), (negation(term), whole(0))]), kind)
    if (term.kind, kind) == ("integer", "float"):
        return real(term.value) if term.op == "constant" else call("to float", kind, term)
    if (term.kind, kind) == ("date", "time"):
        return replace(term, kind=kind)
    if term.kind == "text" and is_constant(term) and kind in TIMES:
        return convert(time_constant(term.value), kind)
    if term.kind == "text" and is_constant(term) and kind == "float":
        with suppress(InputError):
            return number(exact(term.value), is_whole=False)
    if (term.kind, kind) == ("integer", "boolean"):
        return call("<>", kind, term, whole(0))
    raise Mistyped(f"is not {_NOUNS.get(kind, 'a number')}")


def numeric(term: Term) -> Term:
    term = plain(term)
    return convert(term, "integer" if term.kind in ("integer", "boolean", "null") else "float")


def unified(terms: Sequence[Term]) -> list[Term]:
    """The terms as the one type that they share."""
    if all(t.kind == "key" and t.owner == terms[0].owner for t in terms):
        return list(terms)
    terms = [plain(term) for term in terms]
    kinds = {term.kind for term in terms} - {"null"}
    if len(kinds) > 1 and "text" in kinds:
        kinds = {t.kind for t in terms if not (t.kind == "text" and is_constant(t))} - {"null"}
        written = [t.value for t in terms if t.kind == "text" and is_constant(t)]
        if kinds <= {*TIMES}:
            kinds |= {time_constant(value).kind for value in written}
        elif kinds <= {*NUMBERS}:
            kinds = {"float"}
    order: tuple[Kind, ...] = ("text", "time", "date", "float", "integer", "boolean")
    kind: Kind = next((kind for kind in order if kind in kinds), "integer")
    return [convert(term, kind) for term in terms]


def finite(term: Term) -> Term:
    return call("finite", "float", term)


def arithmetic(sign: str, left: Term, right: Term) -> Term:
    left, right = numeric(left), numeric(right)
    is_whole = left.kind == right.kind == "integer" and sign != "/"
    if is_constant(left) and is_constant(right) and sign in _FOLDED and right.value:
        return number(_FOLDED[sign](Fraction(left.value), right.value), is_whole=is_whole)
    if is_whole:
        return call(_WHOLE[sign], "integer", left, right)
    sign = sign.replace("//", "/")
    left, right = convert(left, "float"), convert(right, "float")
    # An overflow below stays one through these steps, so one guard at the top serves them all.
    left = left.args[0] if left.op == "finite" and sign != "%" else left
    right = right.args[0] if right.op == "finite" and sign in "+-*" else right
    return finite(call(sign, "float", left, right))


def junction(word: str, terms: Sequence[Term]) -> Term:
    parts = [convert(term, "boolean") for term in terms] or [TRUE if word == "AND" else FALSE]
    return balanced(lambda left, right: call(word, "boolean", left, right), parts)


def conjuncts(term: Term) -> list[Term]:
    return [c for part in term.args for c in conjuncts(part)] if term.op == "AND" else [term]


def negation(term: Term) -> Term:
    return call("not", "boolean", convert(term, "boolean"))


def is_known(term: Term) -> Term:
    return negation(call("is null", "boolean", term))


def case(branches: Sequence[tuple[Term, Term]], otherwise: Term | None = None) -> Term:
    given = [outcome for _, outcome in branches]
    outcomes = unified(given + ([otherwise] if otherwise and otherwise.kind != "null" else []))
    parts = [
        call("when", outcome.kind, convert(test, "boolean"), outcome)
        for (test, _), outcome in zip(branches, outcomes, strict=False)
    ]
    parts += [call("else", outcome.kind, outcome) for outcome in outcomes[len(branches) :]]
    owners = {term.owner for term in [*given, *outcomes[len(branches) :]]}
    first = outcomes[0]
    column = first.column if first.kind == "key" else None
    return Term(
        "case", tuple(parts), first.kind, None, column, owners.pop() if len(owners) == 1 else None
    )


def compare(sign: str, left: Term, right: Term) -> Term:
    if is_constant(left) and not is_constant(right):
        left, sign, right = right, _MIRRORED.get(sign, sign), left
    if (test := _with_constants(left, sign, [right])) is not None:
        return test
    if sign in ("=", "<>"):
        return call(sign, "boolean", *comparable(left, right))
    return call(sign, "boolean", *comparable(plain(left), plain(right)))


def among(term: Term, options: Sequence[Term]) -> Term:
    if (test := _with_constants(term, "=", options)) is not None:
        return test
    if not all(map(is_constant, options)) or term.kind == "key":
        return junction("OR", [compare("=", term, option) for option in options])
    term, *options = unified([term, *options])
    return call("in", "boolean", term, listed(*options))


def comparable(left: Term, right: Term) -> list[Term]:
    """Two sides of a comparison. A category meets text in any letter case, as when it is read."""
    if left.kind == right.kind == "category" and left.column.labels == right.column.labels:
        return [left, right]
    if left.kind == right.kind == "key" and left.owner == right.owner:
        return [left, right]
    sides = [plain(left), plain(right)]
    kinds = {side.kind for side in sides}
    if kinds == {"text"} and "category" in (left.kind, right.kind):
        return [call("lower", "text", side) for side in sides]
    if "text" in kinds and kinds & {*NUMBERS}:
        return [
            finite(call("to float", "float", s)) if s.kind == "text" else convert(s, "float")
            for s in sides
        ]
    return unified(sides)


def time_constant(written: str) -> Term:
    """A date, or a time as its clock shows it. Its `origin` keeps what was written."""
    written = written.strip()
    kind: Kind = "date" if times.is_date(written) else "time"
    return Term("constant", (), kind, times.span(written, None)[0], origin=text(written))


def stored(term: Term) -> Term | None:
    """The column behind `term`, if that holds values of the schema just as engines store them."""
    if term.op == "add" and term.column is not None:  # a time, moved to its wall clock
        term = term.args[0]
    return term if term.op == "column" and term.column is not None and term.kind != "key" else None


def within(column: Term, values: Any) -> Term:
    """Whether a stored column is among `values`; null where it is null. Regions are read off it."""
    if not isinstance(values, Ranges):
        test = call("in", "boolean", column, listed(*map(text, sorted(values.named))))
        return Term("within", (test, column), "boolean", values)
    make: Any = real if column.kind == "float" else whole
    low, high = column.column.low - 1, column.column.high + DAY
    spans = [(max(a, low), min(b, high)) for a, b in values.spans if a <= high and b >= low]
    points = [make(a) for a, b in spans if a == b and column.kind != "float"]
    tests = [call("in", "boolean", column, listed(*points))] if points else []
    for first, last in spans:
        if first != last or column.kind == "float":
            ends = [(">=", first)] * (first > low) + [("<=", last)] * (last < high)
            sides = [call(sign, "boolean", column, make(end)) for sign, end in ends]
            tests.append(junction("AND", sides or [call("=", "boolean", column, column)]))
    test = junction("OR", tests or [call("<>", "boolean", column, column)])
    return Term("within", (test, column), "boolean", values)


def _with_constants(term: Term, sign: str, options: Sequence[Term]) -> Term | None:
    """A test of a schema's column against constants, which means what it does in a predicate."""
    column = stored(term)
    if column is None or not all(map(is_constant, options)):
        return None
    described, constants = column.column, [_written(option) for option in options]
    if described.type == "text" and (
        sign in ORDERINGS or any(c.kind != "string" or not c.text.strip() for c in constants)
    ):
        return None
    if sign in ORDERINGS:
        if column.kind == "category" and not described.numbered:
            return None
        return within(column, ordered(described, sign, constants[0]))
    if (
        column.kind == "category"
    ):  # a list may name values that the schema lacks, but not only those
        constants = [c for c in constants if _is_label(described, c)] or constants
    test = within(column, equal_to(described, constants))
    return test if sign == "=" else negation(test)


def _is_label(column: Any, option: Constant) -> bool:
    with suppress(InputError):
        return bool(equal_to(column, [option]))
    return False


def _written(term: Term) -> Constant:
    if term.kind in TIMES:
        moment = times.wall_clock(term.value).replace(tzinfo=None)
        written = moment.date().isoformat() if term.kind == "date" else moment.isoformat(" ")
        kept = term.origin is not None and times.is_date(term.origin.value) == (term.kind == "date")
        return Constant("time", term.origin.value if term.origin and kept else written)
    if term.kind == "boolean":
        return Constant("boolean", "true" if term.value else "false")
    return Constant("string" if term.kind == "text" else "number", str(term.value))
