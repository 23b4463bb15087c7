"""The mining methods, by name, and the kinds of pattern that each finds."""

from collections.abc import Callable
from typing import Any

from dprelease.family import Method
from dprelease.metering import Meter
from dprelease.releases.patterns.methods import auto, peeling, places, privbasis, two_phase
from dprelease.releases.patterns.stays import Stays

Miner = Callable[[Meter, Any], Any]  # a `Task` to what is `Found`, or `Stays` to `Cells`
PatternMethod = Method[Miner, tuple[str, ...]]  # its traits are the kinds that it finds


def _method(run: Miner, kinds: str, summary: str) -> PatternMethod:
    return Method(run, tuple(kinds.split()), summary, units="column")


def _any_kind(meter: Meter, task: Any) -> Any:
    return places.auto(meter, task) if isinstance(task, Stays) else auto.auto(meter, task)


METHODS = {
    "auto": _method(
        _any_kind,
        "itemsets sequences subgraphs places",
        "Any kind: spends the budget on the patterns that are in doubt.",
    ),
    "privbasis": _method(
        privbasis.privbasis, "itemsets", "Itemsets: counts combinations of the frequent items."
    ),
    "noisecut": _method(peeling.peel, "itemsets", "Itemsets: picks one at a time, then counts."),
    "two-phase": _method(
        two_phase.two_phase, "sequences", "Sequences: a noisy tree of runs, then a recount."
    ),
    "diff-fpm": _method(peeling.peel, "subgraphs", "Subgraphs: an alias of noisecut."),
    "quadtree": _method(
        places.quadtree, "places", "Places: splits by a noisy count at each level."
    ),
    "ild": _method(places.ild, "places", "Places: splits by PrivTree, then counts the leaves."),
}
