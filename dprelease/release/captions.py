"""The words of plots and workbooks: the schema's labels for columns and values, and titles."""

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from dprelease.formats import is_repeated_hour
from dprelease.release.wording import describe
from dprelease.schema import Schema

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NO_VALUE = "(no value)"
TICK_LENGTH = 28


def column_title(schema: Schema, name: str) -> str:
    """The column's `label`, or else `name`, which need not be a column of the schema."""
    return schema.columns[name].title if name in schema.columns else name


def value_texts(
    schema: Schema, name: str, values: Iterable[Any], longest: int | None = TICK_LENGTH
) -> list[str]:
    """What to call values of a result's column: the schema's `labels`, cut to `longest`."""
    column = schema.columns.get(name)
    texts = (column.shown(plain_text(value)) if column else plain_text(value) for value in values)
    return [shortened(text, longest) for text in texts]


def shortened(text: str, longest: int | None = TICK_LENGTH) -> str:
    return text if longest is None or len(text) <= longest else text[: longest - 1] + "…"


def add_title(figure: "Figure", title: str, record: dict[str, Any]) -> None:
    """Head a plot with what it shows, above which release it is and what that cost.

    Call it once the figure has its size.
    """
    width = int(10 * figure.get_figwidth())
    lines = [textwrap.fill(text, width, max_lines=2) for text in (title, describe(record))]
    figure.suptitle("\n".join(lines), fontsize=10)


def plain_text(value: Any) -> str:
    if pd.isna(value):
        return NO_VALUE
    if isinstance(value, pd.Timestamp):
        clock = value.time().isoformat().removesuffix(":00")
        if is_repeated_hour(value):
            return f"{value.date()} {clock} {value:%z}"
        return f"{value.date()} {clock}".removesuffix(" 00:00")
    if isinstance(value, float):  # near zero, the last digits of a bin's edge are dust
        return f"{value:.12g}" if abs(value) < 1e6 else f"{value:.15g}"
    return str(value)
