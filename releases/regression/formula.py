"""A formula as a design matrix, with levels from the schema and statsmodels' names for terms."""

import ast
import math
import re
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from typing import Any

import formulaic  # type: ignore[import-untyped]
import numpy as np
from formulaic.errors import FormulaicError  # type: ignore[import-untyped]

from dprelease.engines.base import Table
from dprelease.engines.scanning import table_of
from dprelease.errors import InputError
from dprelease.glm.design import INTERCEPT, NUMBER, Family, Floats, Matrix, Shape
from dprelease.releases.regression.expressions import (
    Expression,
    called,
    column_of,
    level_of,
    read,
    syntax,
)
from dprelease.schema import Schema

MOST_TERMS = 300
_LONGEST_FORMULA = 10_000
_MOST_FACTORS = 6  # in one interaction
_PROBES = 4096


@dataclass(frozen=True)
class Factor:
    """A number, or a category whose `levels` are the values from `first` up."""

    text: str
    expression: Expression
    levels: tuple[str, ...] = ()
    first: int = 0
    reference: int = 0


@dataclass(frozen=True)
class Term:
    """One coefficient: a product of factors, each a number or the dummy of one level."""

    name: str
    parts: tuple[tuple[int, int | None], ...]
    kind: int


@dataclass(frozen=True)
class Formula:
    response: Factor
    factors: tuple[Factor, ...]
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...]

    @property
    def inputs(self) -> list[str]:
        """The columns that a prediction needs."""
        expressions = [*(factor.expression for factor in self.factors), *self.offsets]
        return list(dict.fromkeys(name for each in expressions for name in each.columns))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.response.expression.columns, *self.inputs]))

    def matrix(self, rows: Table) -> Matrix:
        """A row is left out if a value is missing, or a term has none, as with the log of 0."""
        terms, _, offset, usable = self.predictors(rows)
        response = self.response.expression.values(rows.columns)
        usable &= np.isfinite(response)
        return Matrix(terms, response, offset, usable)

    def predictors(self, rows: Table) -> Matrix:
        """The same without the response."""
        values = [factor.expression.values(rows.columns) for factor in self.factors]
        terms, offset = np.ones((len(self.terms), len(rows))), np.zeros(len(rows))
        for line, term in zip(terms, self.terms, strict=True):
            for place, level in term.parts:
                line *= values[place] if level is None else values[place] == level
        for each in self.offsets:
            offset += each.values(rows.columns)
        usable = np.isfinite(offset) & np.isfinite(terms).all(axis=0)
        for missing in (*rows.nulls.values(), *map(np.isnan, values)):
            usable &= ~missing
        return Matrix(terms, offset, offset, usable)

    def shape(self, schema: Schema, family: Family) -> Shape:
        """With each number's range over made-up rows that span the schema's bounds."""
        random = np.random.default_rng(0)
        rows = table_of({name: _probe(schema.column(name), random) for name in self.columns})
        with np.errstate(all="ignore"):
            values = [factor.expression.values(rows.columns) for factor in self.factors]
            ranges, kinds = [], []
            for at, term in enumerate(self.terms):
                numbers = [values[place] for place, level in term.parts if level is None]
                line = reduce(np.multiply, numbers, np.ones(_PROBES))
                ranges.append(_range(term.name, line, zero=len(numbers) < len(term.parts)))
                is_dummy = term.kind == NUMBER and set(line) == {0, 1}
                kinds.append(at if is_dummy else term.kind)
            ranges.append(_range(self.response.text, self.response.expression.values(rows.columns)))
            offset = self.predictors(rows).offset
            ranges.append(_range("offset", offset if family == "linear" else np.exp(offset)))
        low, high = np.array(ranges).T
        most = {"logistic": 1, "poisson": math.inf}.get(family)
        if most and not 0 <= low[-2] <= high[-2] <= most:
            need = "0 or 1, a comparison, or a category of two values" if most == 1 else "0 or more"
            raise InputError(
                f"A {family} response is {need}. By the schema, {self.response.text} runs from "
                f"{low[-2]:g} to {high[-2]:g}."
            )
        if self.offsets and family != "poisson":
            raise InputError("Only a poisson model takes an offset.")
        unit_rows = schema.max_rows if schema.unit.column and schema.max_rows > 1 else None
        return Shape(family, np.array(kinds), low, high, unit_rows)


def parse(text: str, schema: Schema) -> Formula:
    left, right = _sides(text)
    factors: dict[str, Factor] = {}
    offsets, products = [], []
    for term in sorted(right, key=len):
        if len(term) == 1 and called(node := _node(term[0])) == "offset" and len(node.args) == 1:
            offsets.append(read(node.args[0], schema))
            continue
        for part in term:
            factors.setdefault(part.expr, _factor(part, schema))
        products.append([list(factors).index(part.expr) for part in term])
    listed = tuple(factors.values())
    formula = Formula(_response(left, schema), listed, _terms(products, listed), tuple(offsets))
    if not formula.terms:
        raise InputError("The formula has no term on its right.")
    return formula


def _sides(text: str) -> tuple[Any, list[list[Any]]]:
    if len(text) > _LONGEST_FORMULA:
        raise InputError(f"A formula has at most {_LONGEST_FORMULA:,} characters.")
    if re.search(r"[~+(]\s*\.\s*($|[-+)*:])", text):
        raise InputError("List the formula's terms: `.` for all other columns is not supported.")
    try:
        parsed: Any = formulaic.Formula(text, _ordering="none")
        ((left,),) = (term.factors for term in parsed.lhs)
        right = [[part for part in term.factors if part.expr != "1"] for term in parsed.rhs]
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"The formula cannot be read: {str(error).splitlines()[0]}") from None
    except (AttributeError, TypeError, ValueError):
        raise InputError("Write a formula with one response, such as 'y ~ a + b'.") from None
    return left, right


def _node(part: Any) -> Any:
    return ast.Name(part.expr) if part.eval_method.value == "lookup" else syntax(part.expr)


def _response(part: Any, schema: Schema) -> Factor:
    factor = _factor(part, schema)
    if len(factor.levels) not in (0, 2):
        raise InputError(
            f"The response {factor.text} has {len(factor.levels)} values. Choose one, as in "
            f"I({factor.expression.head} == {factor.levels[-1]!r})."
        )
    if not factor.levels or factor.expression.is_test:
        return Factor(factor.text, factor.expression)
    event = 1 - factor.reference
    test = Expression("equal", (factor.expression, Expression(float(factor.first + event))), True)
    return Factor(f"{factor.text} = {factor.levels[event]}", test)


def _factor(part: Any, schema: Schema) -> Factor:
    node, options = _node(part), []
    if as_levels := called(node) == "C" and bool(node.args):
        node, options = node.args[0], [*node.args[1:], *(word.value for word in node.keywords)]
    column = column_of(node, schema)
    if column and column.listed:
        reference = level_of(column, _reference(options)) if options else 0
        return Factor(part.expr, Expression(column.name), column.labels, 0, reference)
    expression = read(node, schema)
    if not expression.columns:
        raise InputError(f"The formula's {part.expr!r} names no column.")
    if expression.is_test and not options:
        return Factor(part.expr, expression, ("False", "True"))
    if not as_levels:
        return Factor(part.expr, expression)
    if not column or not column.discrete or column.value_count > MOST_TERMS:
        raise InputError(f"C() takes a category, or an integer of at most {MOST_TERMS} values.")
    levels = tuple(map(str, range(column.low, column.high + 1)))
    wanted = ast.unparse(_reference(options)) if options else levels[0]
    if wanted not in levels:
        raise InputError(f"The reference {wanted} is outside the bounds of {column.name!r}.")
    return Factor(part.expr, expression, levels, column.low, levels.index(wanted))


def _reference(options: list[Any]) -> Any:
    if len(options) == 1 and called(options[0]) in ("Treatment", "contr.treatment"):
        given = [*options[0].args, *(word.value for word in options[0].keywords)]
        if len(given) == 1:
            return given[0]
    raise InputError("C() takes only a reference level, as in C(sex, Treatment('Male')).")


def _terms(products: list[list[int]], factors: tuple[Factor, ...]) -> tuple[Term, ...]:
    terms: list[Term] = []
    spanned: set[tuple[frozenset[int], frozenset[int]]] = set()
    for places in products:
        if len(places) > _MOST_FACTORS:
            raise InputError(f"An interaction has at most {_MOST_FACTORS} factors.")
        numbers = frozenset(place for place in places if not factors[place].levels)
        listed = [place for place in places if factors[place].levels]
        subsets = [frozenset(s) for k in range(len(listed) + 1) for s in combinations(listed, k)]
        new = [subset for subset in subsets if (numbers, subset) not in spanned]
        spanned.update((numbers, subset) for subset in new)
        for coding in _codings(new):
            used = [place for place in places if place in numbers or place in coding]
            choices = [_choices(factors[place], place, coding.get(place)) for place in used]
            if len(terms) + math.prod(map(len, choices)) > MOST_TERMS:
                raise InputError(f"A formula gives at most {MOST_TERMS} coefficients.")
            kind = NUMBER if numbers else len(terms) if used else INTERCEPT
            for reverse in product(*choices[::-1]):
                name = ":".join(name for name, _ in reverse[::-1]) or "Intercept"
                terms.append(Term(name, tuple(part for _, part in reverse), kind))
    return tuple(terms)


def _codings(subsets: list[frozenset[int]]) -> list[dict[int, bool]]:
    """Whether each category keeps all its levels: so where the term without it is new too."""
    codings = [dict.fromkeys(subset, False) for subset in subsets]
    while True:
        for short, long in combinations(codings, 2):
            if len(long) == len(short) + 1 and short.items() <= long.items():
                long.update(dict.fromkeys(long.keys() - short.keys(), True))
                codings.remove(short)
                break
        else:
            return codings


def _choices(factor: Factor, place: int, full: bool | None) -> list[tuple[str, Any]]:
    if full is None:
        return [(factor.text, (place, None))]
    return [
        (f"{factor.text}[{'' if full else 'T.'}{level}]", (place, factor.first + code))
        for code, level in enumerate(factor.levels)
        if full or code != factor.reference
    ]


def _probe(column: Any, random: np.random.Generator) -> Floats:
    low, high = float(column.low), float(column.high)
    edges = np.clip([low, high, low + 1, 0, 1, -1], low, high)
    between = random.uniform(low, high, _PROBES)
    values = np.where(random.random(_PROBES) < 0.5, random.choice(edges, _PROBES), between)
    return values if column.continuous else np.rint(values)


def _range(name: str, values: Floats, *, zero: bool = False) -> tuple[float, float]:
    finite = np.append(values[np.isfinite(values)], [0] * zero)
    if not len(finite) or np.abs(finite).max() > 1e50:
        raise InputError(f"Within the schema's bounds, {name} has no value or passes 1e50.")
    if 0 < np.abs(finite).max() < 1e-50:
        raise InputError(f"Within the schema's bounds, {name} stays below 1e-50. Scale it up.")
    return finite.min(), finite.max()
