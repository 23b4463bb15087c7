"""The normal form of a predicate: AND and OR over "this column's value is in this set"."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import and_, eq, ne, or_
from typing import Literal, TypeAlias, TypeVar

from dprelease.accounting.values import Values
from dprelease.predicate.literals import ORDERINGS, domain, only_null
from dprelease.predicate.wording import condition_text, quoted_name
from dprelease.schema import Column

Word: TypeAlias = Literal["AND", "OR"]
_T = TypeVar("_T")


@dataclass(frozen=True)
class Condition:
    """Holds for the rows whose value is among `values`: some of the domain, but not all of it."""

    column: Column = field(compare=False, repr=False)
    values: Values
    text: str


@dataclass(frozen=True)
class Comparison:
    """Holds for the rows in which two columns, neither of them null, compare as `sign` says."""

    left: Column = field(compare=False, repr=False)
    sign: str
    right: Column = field(compare=False, repr=False)
    text: str


@dataclass(frozen=True)
class Junction:
    """Holds if all of the parts do (AND), or any (OR)."""

    word: Word
    parts: tuple[Node, ...]
    text: str


Node: TypeAlias = Condition | Comparison | Junction

TRUE = Junction("AND", (), "")
FALSE = Junction("OR", (), "FALSE")
TESTS = {"=": eq, "<>": ne, **ORDERINGS}
OPPOSITE = {"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


def condition(column: Column, values: Values) -> Node:
    """The node for a set of values, cut to those that the column can hold."""
    possible = domain(column)
    values = possible & values
    if not values or values == possible:
        return TRUE if values else FALSE
    return Condition(column, values, condition_text(column, values))


def comparison(left: Column, sign: str, right: Column) -> Comparison:
    return Comparison(
        left, sign, right, f"{quoted_name(left.name)} {sign} {quoted_name(right.name)}"
    )


def complement(node: Node) -> Node:
    """The node for all other rows, those with nulls included."""
    if isinstance(node, Condition):
        return condition(node.column, domain(node.column) - node.values)
    if isinstance(node, Comparison):
        nulls = [condition(column, only_null(column)) for column in (node.left, node.right)]
        return junction("OR", [comparison(node.left, OPPOSITE[node.sign], node.right), *nulls])
    return junction("OR" if node.word == "AND" else "AND", map(complement, node.parts))


def junction(word: Word, nodes: Iterable[Node]) -> Node:
    """The parts joined: flattened, with one condition per column, in order of their text."""
    neutral, deciding = (TRUE, FALSE) if word == "AND" else (FALSE, TRUE)
    by_column: dict[str, list[Condition]] = defaultdict(list)
    found: set[Node] = set()
    for node in nodes:
        for part in node.parts if isinstance(node, Junction) and node.word == word else [node]:
            if isinstance(part, Condition):
                by_column[part.column.name].append(part)
            else:
                found.add(part)
    for same in by_column.values():
        values = balanced(and_ if word == "AND" else or_, [part.values for part in same])
        found.add(condition(same[0].column, values) if len(same) > 1 else same[0])
    if deciding in found:
        return deciding
    parts = tuple(sorted(found - {neutral}, key=lambda part: part.text))
    if len(parts) < 2:
        return parts[0] if parts else neutral
    texts = (f"({p.text})" if isinstance(p, Junction) else p.text for p in parts)
    return Junction(word, parts, f" {word} ".join(texts))


def balanced(join: Callable[[_T, _T], _T], items: Sequence[_T]) -> _T:
    """Join one or more items by halves, so that a long list is neither slow nor deep."""
    half = len(items) // 2
    return join(balanced(join, items[:half]), balanced(join, items[half:])) if half else items[0]
