"""The spatial methods. Each spends all that is left of a meter on a `Grid`."""

from collections.abc import Callable

from dprelease.family import Method
from dprelease.metering import Meter
from dprelease.releases.spatial.grid import Grid
from dprelease.releases.spatial.methods import auto, grids, kd, privtree, quadtrees
from dprelease.releases.spatial.tree import BoxTree

METHODS: dict[str, Method[Callable[[Meter, Grid], BoxTree], None]] = {
    "auto": auto.auto,
    "kd": kd.standard,
    "kd-mean": kd.mean,
    "kd-cell": kd.cell,
    "kd-hybrid": kd.hybrid,
    "quadtree": quadtrees.quadtree,
    "sea": quadtrees.sea,
    "ug": grids.uniform,
    "ag": grids.adaptive,
    "privtree": privtree.privtree,
}
