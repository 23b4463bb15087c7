"""The arithmetic that a formula may hold. It never runs as Python, and sees one row at a time."""

import ast
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from dprelease.errors import InputError
from dprelease.schema import Schema, fold

_FUNCTIONS: dict[str, Any] = {
    name: getattr(np, name)
    for name in "log log1p log2 log10 exp sqrt abs square sin cos floor minimum maximum".split()  # noqa: SIM905
} | {"I": np.positive}
_COMPARISONS: dict[type, Any] = {
    ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.LtE: np.less_equal,
    ast.Gt: np.greater, ast.GtE: np.greater_equal,
}  # fmt: skip
_LOGIC: dict[type, Any] = {
    ast.BitAnd: np.logical_and, ast.And: np.logical_and, ast.BitOr: np.logical_or,
    ast.Or: np.logical_or, ast.Invert: np.logical_not, ast.Not: np.logical_not,
}  # fmt: skip
_ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power, ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.USub: np.negative,
    ast.UAdd: np.positive,
}  # fmt: skip


@dataclass(frozen=True)
class Expression:
    """A column's name, a number, or the name of one of numpy's functions with its arguments."""

    head: str | float
    arguments: tuple["Expression", ...] = ()
    is_test: bool = False  # it gives 0 or 1

    @property
    def columns(self) -> list[str]:
        if self.arguments:
            return [name for argument in self.arguments for name in argument.columns]
        return [self.head] if isinstance(self.head, str) else []

    def values(self, columns: dict[str, Any]) -> Any:
        """Floats, with NaN where there is no answer."""
        if not self.arguments:
            return np.asarray(
                columns[self.head] if isinstance(self.head, str) else self.head, float
            )
        parts = [argument.values(columns) for argument in self.arguments]
        result = np.asarray(getattr(np, str(self.head))(*parts), dtype=float)
        return np.where(np.isnan(sum(parts)), np.nan, result) if self.is_test else result


def syntax(text: str) -> ast.expr:
    """Python's reading of `text`, in which a name may stand between backticks."""
    try:
        return ast.parse(
            re.sub(r"`([^`]*)`", lambda name: f"Q({name[1]!r})", text), mode="eval"
        ).body
    except (SyntaxError, ValueError):
        raise InputError(f"The formula's {text!r} cannot be read.") from None


def called(node: ast.expr) -> str | None:
    """The function that `node` calls, without numpy's prefix."""
    if isinstance(node, ast.Call):
        return re.sub(r"^(np|numpy)\.", "", ast.unparse(node.func))
    return None


def column_of(node: Any, schema: Schema) -> Any:
    """The column that `node` names, if it is only a name."""
    if called(node) == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
        return schema.column(str(node.args[0].value))
    return schema.column(node.id) if isinstance(node, ast.Name) else None


def level_of(column: Any, node: ast.expr) -> int:
    """The code of the category's value that `node` spells."""
    text = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
    if fold(text) not in column.codes:
        raise InputError(
            f"{text!r} is not one of the values that the schema lists for {column.name!r}."
        )
    return int(column.codes[fold(text)])


def read(node: Any, schema: Schema) -> Expression:
    if column := column_of(node, schema):
        if column.listed:
            raise InputError(
                f"{column.name!r} is a category, so has no arithmetic. Compare it with one of its "
                f"values, as in I({column.name} == {column.labels[0]!r})."
            )
        if not column.numeric:
            raise InputError(
                f"A formula takes numbers and categories, and {column.name!r} is {column.type}."
            )
        if not column.bounded:
            raise InputError(
                f"{column.name!r} needs a `min` and a `max` in the schema. Loose ones will do, and "
                "`dprelease bounds` can find them."
            )
        return Expression(column.name)
    if (
        isinstance(node, ast.Constant)
        and isinstance(node.value, int | float)
        and abs(node.value) < 1e300
    ):
        return Expression(float(node.value))
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in _COMPARISONS:
        name, other = _COMPARISONS[type(node.ops[0])].__name__, node.comparators[0]
        column = column_of(node.left, schema)
        if column and column.listed and isinstance(node.ops[0], ast.Eq | ast.NotEq):
            sides = Expression(column.name), Expression(float(level_of(column, other)))
            return Expression(name, sides, is_test=True)
        return Expression(name, (read(node.left, schema), read(other, schema)), is_test=True)
    function = _FUNCTIONS.get(called(node) or "")
    if function and len(node.args) == function.nin and not node.keywords:
        parts = tuple(read(argument, schema) for argument in node.args)
        return parts[0] if function is np.positive else Expression(function.__name__, parts)
    operator = type(getattr(node, "op", None))
    if function := _LOGIC.get(operator) or _ARITHMETIC.get(operator):
        first, *rest = (
            read(part, schema) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)
        )
        operands: list[tuple[Expression, ...]] = [(part,) for part in rest]
        for others in operands or [()]:
            first = Expression(function.__name__, (first, *others), operator in _LOGIC)
        return first
    raise InputError(
        f"A formula cannot hold {ast.unparse(node)!r}. It takes arithmetic, comparisons, C(), "
        f"offset() and {', '.join(_FUNCTIONS)}. Nothing may depend on other rows, so write a "
        "centred term or a polynomial out, as in I((age - 40) ** 2)."
    )
