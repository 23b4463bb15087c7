"""Typed expressions, and the only SQL that they can become. Part of the trusted code.

Every form here is total and deterministic on DuckDB and Spark: where plain SQL would raise an
error, it gives null. A guard is always inside the argument of the step that it protects, so no
optimiser can run that step first. No name or text that a user wrote is put into the SQL.

Dates and times are whole microseconds on the wall clock, always within the years 1 to 9999.
Floats are finite: each step that could overflow stands under `finite`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from dprelease.errors import InputError

Kind = Literal["integer", "float", "text", "boolean", "date", "time", "category", "key", "null"]

MOST_PARTS = 50_000  # of one expression, once its shared parts are written out
LONGEST_TEXT = 10_000  # characters that are kept of joined texts
DAY = 86_400_000_000
EPOCH = 719_162 * DAY  # since 0001-01-01, a Monday
LAST_TIME = 2_932_897 * DAY - 1

_LEAST = "CAST('-9223372036854775808' AS BIGINT)"
_TYPES = {"float": "DOUBLE", "text": "STRING", "boolean": "BOOLEAN"}


def _checked(sign: str, name: str) -> tuple[str, str]:
    return (
        f"TRY_CAST(CAST({{0}} AS HUGEINT) {sign} {{1}} AS BIGINT)",
        f"try_{name}(CAST({{0}} AS BIGINT), {{1}})",
    )


# One form for both engines, or DuckDB's and then Spark's.
FORMS: dict[str, str | tuple[str, str]] = {
    **{sign: f"({{0}} {sign} {{1}})" for sign in ("=", "<>", "<", "<=", ">", ">=", "AND", "OR")},
    "not": "(NOT {0})",
    "is null": "({0} IS NULL)",
    "same": "({0} IS NOT DISTINCT FROM {1})",
    "in": "({0} IN ({1}))",
    "list": "{all}",
    "within": "{0}",  # a test of the stored column {1}, which is among the set in `value`
    "case": "CASE {words} END",
    "when": "WHEN {0} THEN {1}",
    "else": "ELSE {0}",
    "coalesce": "COALESCE({all})",
    "least": "LEAST({all})",
    "greatest": "GREATEST({all})",
    "clamp": "CASE WHEN {0} IS NOT NULL THEN LEAST(GREATEST({0}, {1}), {2}) END",
    "nullif": "NULLIF({0}, {1})",
    "label": ("([{1}])[CAST({0} AS BIGINT) + 1]", "get(array({1}), CAST({0} AS INT))"),
    # Whole numbers.
    "add": _checked("+", "add"),
    "subtract": _checked("-", "subtract"),
    "multiply": _checked("*", "multiply"),
    "quotient": f"(NULLIF(CAST({{0}} AS BIGINT), {_LEAST}) {{div}} NULLIF({{1}}, 0))",
    "remainder": f"(NULLIF(CAST({{0}} AS BIGINT), {_LEAST}) % NULLIF({{1}}, 0))",
    "to integer": "TRY_CAST({0} AS BIGINT)",
    # Floats.
    **{sign: f"({{0}} {sign} {{1}})" for sign in "+-*"},
    "/": "({0} / NULLIF({1}, 0))",
    "%": "({0} % NULLIF({1}, 0))",
    "finite": (
        "CASE WHEN isfinite({0}) THEN {0} END",
        "CASE WHEN abs({0}) <= 1.7976931348623157E308 THEN {0} END",
    ),
    "to float": "TRY_CAST({0} AS DOUBLE)",
    "floor": ("floor({0})", "(rint({0}) - CASE WHEN rint({0}) > {0} THEN 1 ELSE 0 END)"),
    "round": "round({0})",
    "abs": "abs({0})",
    "sqrt": "sqrt(CASE WHEN {0} >= 0 THEN {0} END)",
    "ln": "ln(CASE WHEN {0} > 0 THEN {0} END)",
    "log10": "log10(CASE WHEN {0} > 0 THEN {0} END)",
    "exp": "exp({0})",
    "power": "power({0}, {1})",
    # Text. Positions and patterns are constants within limits.
    "to text": "CAST({0} AS STRING)",
    "concat": f"left({{0}} || {{1}}, {LONGEST_TEXT})",  # or nested ones could fill the memory
    **{name: f"{name}({{all}})" for name in ("lower", "upper", "length", "replace", "instr")},
    **{name: f"{name}({{0}})" for name in ("trim", "ltrim", "rtrim")},
    **{name: f"{name}({{0}}, CAST({{1}} AS INT))" for name in ("left", "right")},
    "substring": "substring({0}, CAST({1} AS INT), CAST({2} AS INT))",
    "pad": "lpad({0}, CAST({1} AS INT), '0')",
    "split_part": "split_part({0}, {1}, CAST({2} AS INT))",
    "like": ("({0} LIKE {1})", r"({0} LIKE replace({1}, chr(92), repeat(chr(92), 2)))"),
    # Times. A "calendar" value is the engine's own date, and stays inside these forms.
    "periods": f"((CAST({{0}} AS BIGINT) + {EPOCH}) {{div}} {{1}})",
    "period start": f"(CAST({{0}} AS BIGINT) * {{1}} - {EPOCH})",
    "in calendar": f"CASE WHEN {{0}} BETWEEN {-EPOCH} AND {LAST_TIME} THEN {{0}} END",
    "calendar": (
        "(DATE '0001-01-01' + CAST({0} AS INT))",
        f"date_from_unix_date(CAST({{0}} - {EPOCH // DAY} AS INT))",
    ),
    "days": ("({0} - DATE '1970-01-01')", "unix_date({0})"),
    "read date": "TRY_CAST({0} AS DATE)",
    **{
        name: f"{name}({{0}})"
        for name in ("year", "quarter", "month", "weekofyear", "dayofmonth", "dayofyear")
    },
    **{
        f"start of {name}": (
            f"CAST(date_trunc('{name}', {{0}}) AS DATE)",
            f"trunc({{0}}, '{name}')",
        )
        for name in ("year", "quarter", "month")
    },
    "add months": (
        "CAST({0} + to_months(CAST({1} AS INT)) AS DATE)",
        "add_months({0}, CAST({1} AS INT))",
    ),
    # Over the rows of one unit. Sums are of whole numbers, so the rows' order cannot change them.
    "count": "COUNT({all})",
    "distinct": "DISTINCT {0}",
    "min": "MIN({0})",
    "max": "MAX({0})",
    "sum": ("SUM({0})", "SUM(CAST({0} AS {wide}))"),
    "typical": "{0}",  # lies between the least and the greatest of the term in `value`
    "fixed": "CASE WHEN abs({0}) <= 1e18 THEN TRY_CAST({0} * 1e9 AS {wide}) END",
    "quantile": ("quantile_cont({0}, {1})", "percentile({0}, {1})"),
}  # fmt: skip
_WORDS = {
    "duckdb": {"wide": "HUGEINT", "div": "//"},
    "spark": {"wide": "DECIMAL(38, 0)", "div": "div"},
}


@dataclass(frozen=True)
class Term:
    """`op` is a key of `FORMS`; or "constant", "column" or "table", which have a `value`; or "sql",
    whose `value` is a form of our own.
    """

    op: str
    args: tuple[Term, ...] = ()
    kind: Kind = "null"
    value: Any = None
    column: Any = field(default=None, compare=False)  # in the schema, where it is stored as it is
    owner: str | None = field(default=None, compare=False)  # its key's domain, if one unit owns it
    origin: Term | None = field(default=None, compare=False, repr=False)  # what a column holds

    def __post_init__(self) -> None:
        if self.size > MOST_PARTS and self.op != "sql":
            raise InputError(f"An expression can have at most {MOST_PARTS:,} parts, written out.")

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.op, self.args, self.kind, self.value))

    @cached_property
    def size(self) -> int:
        forms = FORMS.get(self.op, "")
        text = forms if isinstance(forms, str) else forms[0]
        uses = (text.count(f"{{{at}}}") + ("NULLIF" in text) for at in range(len(self.args)))
        return 1 + sum(max(1, n) * part.size for n, part in zip(uses, self.args, strict=True))

    def walk(self) -> Iterator[Term]:
        yield self
        for part in self.args:
            yield from part.walk()

    def rewritten(self, change: Callable[[Term], Term | None]) -> Term:
        """This with each outermost part for which `change` gives a term replaced by that."""
        if (changed := change(self)) is not None:
            return changed
        return (
            replace(self, args=tuple(a.rewritten(change) for a in self.args)) if self.args else self
        )


def leaves(term: Term) -> list[Term]:
    """Each use of a table's own column in an inlined term."""
    return [part for part in term.walk() if part.op == "leaf"]


def call(op: str, kind: Kind, *args: Term) -> Term:
    return Term(op, args, kind)


def form(text: str, *args: Term, kind: Kind = "null") -> Term:
    """SQL of our own, with a place for each argument."""
    return Term("sql", args, kind, text)


def constant(value: Any, kind: Kind) -> Term:
    return Term("constant", (), kind, value)


def whole(value: int) -> Term:
    return constant(int(value), "integer")


def real(value: Any) -> Term:
    return constant(value, "float")


def listed(*terms: Term) -> Term:
    return call("list", "null", *terms)


NULL, TRUE, FALSE = constant(None, "null"), constant(True, "boolean"), constant(False, "boolean")


def render(term: Term, dialect: str, table: Callable[[Any], str] = str) -> str:
    """The text for "duckdb" or "spark". `table` gives the name of each table that it reads."""
    if term.op == "constant":
        return _literal(term, dialect)
    if term.op in ("column", "table"):
        return str(term.value) if term.op == "column" else table(term.value)
    forms = term.value if term.op == "sql" else FORMS[term.op]
    text = forms if isinstance(forms, str) else forms[dialect == "spark"]
    parts = [render(part, dialect, table) for part in term.args]
    return str(text.format(*parts, all=", ".join(parts), words=" ".join(parts), **_WORDS[dialect]))


def _literal(term: Term, dialect: str) -> str:
    if term.value is None:
        return f"CAST(NULL AS {_TYPES.get(term.kind, 'BIGINT')})"
    if term.kind == "text":
        code = term.value.encode().hex()
        return (
            f"decode(from_hex('{code}'))" if dialect == "duckdb" else f"CAST(X'{code}' AS STRING)"
        )
    if term.kind == "float":  # a bare 0.1 would be a DECIMAL
        return f"CAST('{float(term.value)!r}' AS DOUBLE)"
    if term.kind == "boolean":
        return "TRUE" if term.value else "FALSE"
    return f"({int(term.value)})" if term.value < 0 else str(int(term.value))
