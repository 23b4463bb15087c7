"""Which of SQL's tokens a predicate may hold."""

from __future__ import annotations

from functools import partial
from typing import Any

from sqlglot import TokenType

from dprelease.mechanisms.errors import InputError
from dprelease.predicate.translate import ALLOWED
from dprelease.predicate.wording import GRAMMAR_WORDS
from dprelease.schema import Schema, fold
from dprelease.syntax.parsing import QUOTING, parse

_CONSTANTS = {TokenType.STRING, TokenType.NUMBER, TokenType.IDENTIFIER}
_NAMES = {TokenType.VAR, TokenType.IDENTIFIER}
_TIME_TYPES = {
    TokenType.DATE,
    TokenType.DATETIME,
    TokenType.TIMESTAMP,
    TokenType.TIMESTAMPTZ,
    TokenType.TIMESTAMPNTZ,
}
_SIGNS = {"(", ")", ",", ".", "-", "+", "::", "=", "==", "<>", "!=", "<", "<=", ">", ">="}


def parse_condition(text: str, schema: Schema) -> Any:
    """The tree of one condition."""
    columns = {fold(name) for name in schema.columns}
    return parse(text, columns, "predicate", partial(_screen, columns=columns))


def _screen(tokens: list[Any], columns: set[str]) -> None:
    """Refuse what no predicate holds, and let a column be named `group` or `date` unquoted."""
    if tokens and tokens[0].token_type == TokenType.WHERE and "where" not in columns:
        del tokens[0]
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        kind, word = token.token_type, fold(token.text)
        ahead = following.token_type if following else None
        if kind in _CONSTANTS or word in _SIGNS or word in GRAMMAR_WORDS:
            continue
        if word.isidentifier() and ahead == TokenType.L_PAREN and word != "exists":
            raise InputError(f"A predicate cannot call a function, as in {word:.60}(…). {ALLOWED}")
        if word in columns and not (kind in _TIME_TYPES and ahead == TokenType.STRING):
            token.token_type = TokenType.IDENTIFIER
        elif kind in (TokenType.SELECT, TokenType.EXISTS):
            raise InputError(f"A predicate cannot hold a subquery. {ALLOWED}")
        elif kind not in _NAMES | _TIME_TYPES:
            raise InputError(f"A predicate cannot hold {token.text!r:.60}. {ALLOWED} {QUOTING}")
