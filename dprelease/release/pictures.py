"""Figures in which users' labels stay text."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dprelease.printing import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drawing = Callable[["Figure"], None]

_PLAIN_TEXT: dict[Any, Any] = {"text.parse_math": False}  # a "$" in a label starts no formula


def drawn(draw: Drawing) -> "Figure":
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_PLAIN_TEXT):
        figure = Figure(figsize=(9, 5), dpi=110, layout="constrained")
        draw(figure)
        _label_log_axes_plainly(figure)
        _spell_out_control_characters(figure)
    return figure


def encoded(figure: "Figure", kind: str, settings: dict[Any, Any] | None = None) -> bytes:
    """The bytes of a PNG, SVG or PDF file, under matplotlib's further `settings`."""
    import matplotlib

    picture = io.BytesIO()
    with matplotlib.rc_context(_PLAIN_TEXT | (settings or {})):
        figure.savefig(picture, format=kind)
    return picture.getvalue()


def _label_log_axes_plainly(figure: "Figure") -> None:
    """Their own labels are written as mathematics, which is switched off."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if "log" in axis.get_scale():
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")


def _spell_out_control_characters(figure: "Figure") -> None:
    """No font draws them, and they make an SVG file unreadable."""
    from matplotlib.text import Text

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        places = axis.get_majorticklocs()
        labels = axis.get_major_formatter().format_ticks(list(places))
        if labels != (spelled := list(map(printable, labels))):
            axis.set_ticks(places, spelled)
    for text in figure.findobj(Text):
        text.set_text(printable(text.get_text()))
