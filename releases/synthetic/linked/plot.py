"""Linked tables' picture: how many rows of each table a parent has."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from dprelease.release.captions import add_title

if TYPE_CHECKING:
    from dprelease.releases.synthetic.result import LinkedSynthetic

_MOST_BARS = 40


def draw(figure: Figure, release: "LinkedSynthetic") -> None:
    links = release.schema.links
    children = [name for name, link in links.items() if link.parent or not link.one_per_unit]
    figure.set_size_inches(6, max(4, 2.2 * len(children)))
    add_title(figure, "Rows to a parent in the synthetic tables", release.record)
    for index, name in enumerate(children, start=1):
        link = links[name]
        listed = release.schema.tables[name].find(link.by.column)
        parents = len(release[link.parent]) if link.parent else 0
        keys = release[name][listed.name if listed else link.by.column].to_numpy()
        sizes = np.unique(keys, return_counts=True)[1]
        sizes = np.append(sizes, np.zeros(max(0, parents - len(sizes)), dtype=int))
        step = sizes.max(initial=0) // _MOST_BARS + 1
        axes = figure.add_subplot(len(children), 1, index)
        axes.hist(sizes, bins=(np.arange(0, sizes.max(initial=0) + step + 1, step) - 0.5).tolist())
        axes.set(xlabel=f"rows of {name}", ylabel=link.parent or "units")
