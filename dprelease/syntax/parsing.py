"""SQL text to a sqlglot tree, within stated limits, holding no call but those that are listed."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from dprelease.mechanisms.errors import InputError
from dprelease.schema import fold
from dprelease.syntax.vocabulary import CALLS

MOST_CHARACTERS = 100_000
MOST_DEPTH = 20  # of brackets, CASE and NOT
MOST_CHAINED = 120  # levels of the tree, as in a + b + c ..., but for chains of AND and OR
MOST_SELECTS = 32
QUOTING = "Values and dates go in 'single quotes', and unusual column names in \"double quotes\"."
TOO_DEEP = f"SQL can be nested at most {MOST_DEPTH} deep."

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_CALL = "call_"  # hides a function's name from the parser, so every call has the same plain shape
_CONSTANTS = (TokenType.STRING, TokenType.NUMBER, TokenType.IDENTIFIER)
_TEXTS = (TokenType.STRING, TokenType.BYTE_STRING, TokenType.HEREDOC_STRING, TokenType.IDENTIFIER)
_GRAMMAR = {
    "select", "from", "where", "having", "limit", "offset", "join", "inner", "left", "right",
    "full", "outer", "on", "using", "as", "and", "or", "not", "in", "is", "between", "null", "true",
    "false", "case", "when", "then", "else", "end", "asc", "desc", "distinct", "all", "filter",
    "cast", "try_cast", "like", "ilike", "with", "union", "except", "intersect", "exists", "over",
    "rollup", "cube", "grouping sets", "group", "group by", "order by", "partition by", "by", "any",
    "qualify", "values",
}  # fmt: skip
_TYPES = {
    "date", "datetime", "timestamp", "timestamptz", "decimal", "numeric", "varchar", "char", "int",
    "integer", "bigint", "double", "float", "real", "text", "boolean", "interval",
}  # fmt: skip
_SYNTAX = (exp.Anonymous, exp.Cast, exp.Case, exp.If, exp.Exists, exp.And, exp.Or, exp.Pow)


def parse(
    text: str,
    names: Collection[str],
    what: str = "query",
    screen: Callable[[list[Any]], None] | None = None,
) -> Any:
    """The tree of one query, or else of one condition.

    `names` are the folded names of tables and columns, which may be keywords or hold hyphens.
    `screen` sees the tokens first, to refuse what its narrower language lacks.
    """
    if not isinstance(text, str):
        raise InputError(f"Give the {what} as text.")
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"A {what} can have at most {MOST_CHARACTERS:,} characters.")
    if _NOT_TEXT.search(text):
        raise InputError(f"The {what} holds a character that is not text.")
    dialect = Dialect.get_or_raise("duckdb")
    try:
        tokens = list(_with_hyphens(_tokens(text), names))
        if screen:
            screen(tokens)
        _screen(tokens, names)
        parser = dialect.parser()
        read = parser.parse if what == "query" else partial(parser.parse_into, exp.Condition)
        (tree,) = read(tokens, text)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except InputError:
        raise
    # Beside its own errors, the parser lets built-in ones out on some malformed input.
    except (SqlglotError, AttributeError, IndexError, TypeError, ValueError) as error:
        faults = error.errors if isinstance(error, ParseError) else []
        near = f" near {faults[0]['highlight']!r:.60}" if faults else ""
        raise InputError(f"The {what} cannot be read{near}. {QUOTING}") from None
    if what == "query" and not isinstance(tree, exp.Query):
        raise InputError("A query is one SELECT, such as SELECT COUNT(*) FROM people.")
    if tree is None:
        raise InputError(f"The {what} has no condition.")
    _check_tree(tree)
    return tree


def reads_alike(one: str, other: str) -> bool:
    """Whether two queries differ only in spaces, comments and the letter case of their words."""

    def words(text: str) -> list[tuple[Any, str]]:
        return [
            (t.token_type, t.text if t.token_type in _TEXTS else " ".join(fold(t.text).split()))
            for t in _tokens(text)
        ]

    try:
        return len(other) <= MOST_CHARACTERS and words(one) == words(other)
    except SqlglotError:
        return False


def called(node: Any) -> str:
    """The name of the function that `node` calls, or nothing."""
    return node.name if isinstance(node, exp.Anonymous) else ""


def shown(node: Any) -> str:
    """A short form for messages and names."""
    return f"{node.sql('duckdb', comments=False):.100}"


def operands(tree: Any, kind: Any) -> list[Any]:
    """The operands of a chain such as `a AND (b AND c)`, in order and without recursion."""
    found, pending = [], [tree]
    while pending:
        tree = bare(pending.pop())
        if type(tree) is kind:
            pending += [tree.expression, tree.this]
        else:
            found.append(tree)
    return found


def bare(tree: Any) -> Any:
    while isinstance(tree, exp.Paren):
        tree = tree.this
    return tree


def own_nodes(tree: Any) -> Iterator[Any]:
    """The nodes of `tree`, with its subqueries but without what is in them."""
    yield from tree.walk(prune=lambda node: isinstance(node, exp.Query))


def only(node: Any, *allowed: str) -> None:
    """Refuse a node that has any other part, so that none is silently ignored."""
    for key, value in node.args.items():
        if value and key not in allowed:
            raise InputError(f"{key.upper().strip('_')} cannot be used here: {shown(node)}.")


def _tokens(text: str) -> list[Any]:
    tokens = Dialect.get_or_raise("duckdb").tokenize(text)
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        del tokens[-1]
    return tokens


def _with_hyphens(tokens: list[Any], names: Collection[str]) -> Iterator[Any]:
    """Join `hours-per-week` into one token, where that is a name and has no spaces."""
    longest = max((name.count("-") for name in names), default=0)
    position = 0
    while position < len(tokens):
        token, length = tokens[position], 1
        for count in range(3, 2 * min(longest, 10) + 2, 2):
            run = tokens[position : position + count]
            word = "".join(part.text for part in run)
            if run[-1].end - token.start + 1 == len(word) and "-" in word and fold(word) in names:
                length = len(run)
        if length > 1:
            token.text = "".join(part.text for part in tokens[position : position + length])
            token.token_type = TokenType.IDENTIFIER
        yield token
        position += length


def _screen(tokens: list[Any], names: Collection[str]) -> None:
    """Refuse what is costly to parse or can never be allowed, and mark calls and names."""
    words = ["" if t.token_type in _CONSTANTS else " ".join(fold(t.text).split()) for t in tokens]
    if ";" in words:
        raise InputError("Give one query at a time.")
    if words.count("select") > MOST_SELECTS:
        raise InputError(f"A query can hold at most {MOST_SELECTS} SELECTs.")
    if "not " * MOST_DEPTH in " ".join(words):
        raise InputError(TOO_DEEP)
    if {"[", "{"} & {*words}:
        raise InputError(f"Lists and structs cannot be used. {QUOTING}")
    names = {*names, *(word for before, word in pairwise(words) if before == "as")}
    opened: list[str] = []  # the word before each open bracket
    for at, (token, word) in enumerate(zip(tokens, words, strict=True)):
        before, after = words[at - 1] if at else "", "".join(words[at + 1 : at + 2])
        if word in ("(", "case"):
            opened.append(before)
            if len(opened) > MOST_DEPTH:
                raise InputError(TOO_DEEP)
        elif word in (")", "end"):
            del opened[-1:]
        elif word in ("from", "for") and opened[-1:] in (["extract"], ["substring"]):
            token.token_type, token.text = TokenType.COMMA, ","
            if opened[-1] == "extract":
                tokens[at - 1].token_type = TokenType.STRING
        elif after == "(" and before not in ("as", "::", "with") and word in (*CALLS, "extract"):
            token.token_type = TokenType.VAR
            token.text = _CALL + ("date_part" if word == "extract" else word)
        elif after == "(" and word.isidentifier() and word not in _GRAMMAR | _TYPES:
            if before not in ("as", ")", "with") and not _defines_table(words, at):
                raise InputError(
                    f"SQL cannot call {word.upper():.60} here: it is not on the list of functions "
                    "that read nothing but their arguments."
                )
        elif word in names and word.isidentifier() and _is_name(tokens, words, at):
            token.token_type = TokenType.IDENTIFIER


def _defines_table(words: list[str], at: int) -> bool:
    """Whether this is the `t` of `t (a, b) AS (`."""
    end = words.index(")", at) if ")" in words[at:] else at
    return words[end + 1 : end + 3] == ["as", "("]


def _is_name(tokens: list[Any], words: list[str], at: int) -> bool:
    """Whether a keyword such as `date` names a column here, and not a type or a clause."""
    word, before = words[at], words[at - 1] if at else ""
    ahead = tokens[at + 1].token_type if at + 1 < len(tokens) else None
    if tokens[at].token_type == TokenType.VAR or (
        word in _GRAMMAR and (word != "group" or before == "within")
    ):
        return False
    cast = before == "::" or (before == "as" and ahead in (TokenType.L_PAREN, TokenType.R_PAREN))
    return word not in _TYPES or not (cast or ahead == TokenType.STRING)


def _check_tree(tree: Any) -> None:
    pending = [(tree, 1)]
    while pending:
        node, depth = pending.pop()
        if isinstance(node, exp.Anonymous) and node.name.startswith(_CALL):
            node.set("this", node.name.removeprefix(_CALL))
        elif isinstance(node, exp.Anonymous):
            node.set("this", "")
        if isinstance(node, exp.Func) and not isinstance(node, _SYNTAX):
            raise InputError(f"SQL cannot hold {shown(node)}.")
        if isinstance(node, exp.Anonymous) and (
            node.name not in CALLS or isinstance(node.parent, exp.Dot)
        ):
            raise InputError("SQL can call only the listed functions, by their plain names.")
        if depth > MOST_CHAINED:
            raise InputError(f"An expression can chain at most {MOST_CHAINED} operations.")
        step = not (isinstance(node, exp.And | exp.Or) and type(node.parent) is type(node))
        pending += [(child, depth + step) for child in node.iter_expressions()]
