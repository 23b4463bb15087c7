"""Each coefficient with its interval."""

from typing import TYPE_CHECKING

import numpy as np

from dprelease.release import Release, captions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCALES = {"linear": "Coefficient", "logistic": "Log odds ratio", "poisson": "Log rate ratio"}


def draw(release: Release, figure: "Figure") -> None:
    """The intercept and undetermined terms are left out, since they would dwarf the rest."""
    table, record = release.table, release.record
    shown = table[~table["term"].isin(["Intercept", *record["undetermined"]])]
    shown = shown if len(shown) else table
    figure.set_figheight(min(40, 2 + 0.24 * len(shown)))
    axes, places = figure.subplots(), np.arange(len(shown))
    axes.axvline(0, color="0.6", linewidth=0.8)
    axes.hlines(places, shown["low"], shown["high"])
    axes.plot(shown["estimate"], places, "o", markersize=4)
    axes.set_yticks(places, [captions.shortened(term, 44) for term in shown["term"]], fontsize=8)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    label = (
        f"{_SCALES[record['parameters']['family']]}, with its {record['confidence']:.0%} interval"
    )
    if len(shown) < len(table) and record["undetermined"]:
        label += f" ({len(record['undetermined'])} undetermined terms are not shown)"
    axes.set_xlabel(label)
    captions.add_title(figure, f"Regression of {record['response']}", record)
