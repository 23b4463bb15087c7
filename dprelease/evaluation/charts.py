"""What the charts of several families share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

REAL, RELEASED = "#9aa5b1", "#1f5fa8"
MOST_BARS = 12
_MOST_STEPS = 600
_SPIKE = 15  # times the usual height, beyond which a linear scale shows nothing else


def panels(figure: "Figure", titles: Sequence[str], height: float = 2.6) -> list["Axes"]:
    """A panel for each title, at most four across, on a figure as wide as the page."""
    across = min(len(titles), 4)
    down = math.ceil(len(titles) / across)
    figure.set_size_inches(11.5 if across > 1 else 9, height * down + 0.3)
    made = [figure.add_subplot(down, across, at + 1) for at in range(len(titles))]
    for axes, title in zip(made, titles, strict=True):
        axes.set_title(short(title, 160 // across - 8), fontsize=10)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    return made


def legend(figure: "Figure") -> None:
    from matplotlib.patches import Patch

    handles = [Patch(color=REAL, label="real"), Patch(color=RELEASED, label="released")]
    figure.legend(handles=handles, loc="outside upper right", ncols=2, frameon=False)


def bars(axes: "Axes", labels: Sequence[object], real: Any, released: Any) -> None:
    """Pairs of bars. Of too many values, half are the largest and half the most in error."""
    by_size = np.argsort(-np.maximum(real, released), kind="stable")
    rest = by_size[MOST_BARS // 2 :]
    worst = rest[np.argsort(-np.abs(released - real)[rest], kind="stable")[: MOST_BARS // 2]]
    shown = np.append(by_size[: MOST_BARS // 2], rest[np.isin(rest, worst)])
    remarks = [f"{len(shown)} of {len(real):,}: the largest,\nand those most in error"] * (
        len(shown) < len(real)
    )
    if floor := _beneath_spike(real[shown], released[shown]):
        axes.set_xscale("symlog", linthresh=floor)
        remarks.append("log scale")
    axes.set_xlabel("\n".join(remarks), fontsize=8)
    places = -np.arange(len(shown))
    axes.barh(places + 0.2, real[shown], 0.4, color=REAL)
    axes.barh(places - 0.2, released[shown], 0.4, color=RELEASED)
    axes.set_yticks(places, [short(labels[at], 18) for at in shown.tolist()])


def steps(axes: "Axes", edges: Any, real: Any, released: Any) -> None:
    """Values between `edges`. A run too narrow to see is drawn as its highest, so peaks show."""
    run = -(-len(real) // _MOST_STEPS)
    starts = np.arange(0, len(real), run)
    real, released = (np.maximum.reduceat(part, starts) for part in (real, released))
    remarks = [f"highest of each {run:,}"] * (run > 1)
    if floor := _beneath_spike(real, released):
        axes.set_yscale("symlog", linthresh=floor)
        remarks.append("log scale")
    axes.set_ylabel(", ".join(remarks), fontsize=8)
    edges = edges[np.append(starts, len(edges) - 1)]
    axes.fill_between(edges, np.append(real, real[-1]), step="post", color=REAL, linewidth=0)
    axes.step(edges, np.append(released, released[-1]), where="post", color=RELEASED, linewidth=1)
    if edges.dtype.kind == "M":
        from matplotlib import dates

        locator: Any = dates.AutoDateLocator(minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.locator_params("x", nbins=4)


def _beneath_spike(real: Any, released: Any) -> float | None:
    """A power of ten near the small values, if the largest would flatten them."""
    heights = np.maximum(real, released)
    heights = np.sort(heights[heights > 0])
    if len(heights) < 2 or heights[-1] < _SPIKE * heights[(len(heights) - 1) * 3 // 4]:
        return None
    return float(10.0 ** math.floor(math.log10(max(heights[len(heights) // 4], heights[-1] / 1e5))))


def positions(column: Any, values: Any) -> Any:
    """Values as engines hold them, as places on a chart."""
    if column.type in ("date", "datetime"):
        return np.asarray(values).astype(np.int64).view("datetime64[us]")
    return np.asarray(values, dtype=float)


def short(label: object, most: int) -> str:
    """One line of characters that XML can hold."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label)[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"
