"""Each group's curve inside its band."""

from typing import TYPE_CHECKING

from dprelease.release import captions
from dprelease.releases.survival.result import Survival, curves

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw(release: Survival, figure: "Figure") -> None:
    """A curve stops where its band reaches 0, since too few are left there to tell."""
    axes, by, schema = figure.subplots(), release.by, release.schema
    lines, groups = [], []
    for group, curve in curves(release.table, by):
        curve = curve.iloc[: max(2, int((curve["low"] > 0).sum()) + 1)]
        lines += axes.step(curve["time"], curve["survival"], where="post")
        band = curve["time"], curve["low"], curve["high"]
        axes.fill_between(*band, step="post", alpha=0.2, color=lines[-1].get_color(), linewidth=0)
        groups.append(group)
    if by:
        texts, title = captions.value_texts(schema, by, groups), captions.column_title(schema, by)
        axes.legend(lines, texts, title=title, ncols=1 + len(lines) // 14, fontsize=8)
    axes.set_ylim(0, 1.02)
    axes.set_xlabel(captions.column_title(schema, release.record["parameters"]["time"]))
    axes.set_ylabel(f"Survival, with its {release.record['confidence']:.0%} band")
    event = captions.column_title(schema, release.record["parameters"]["event"])
    captions.add_title(figure, f"Time to {event}", release.record)
