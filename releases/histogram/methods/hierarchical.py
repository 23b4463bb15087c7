"""HB (Hay, Rastogi, Miklau and Suciu 2010; Qardaji, Yang and Li 2013)."""

from dprelease.family import method
from dprelease.releases.common.workload import Workload
from dprelease.releases.histogram.products import demands, measure_product
from dprelease.releases.histogram.task import Estimate, Task, Traits
from dprelease.releases.inference.strategies import even_tree


@method(Traits(most_cells=2**22, oblivious=True))
def hierarchical(task: Task) -> Estimate:
    """A tree of range totals, reconciled by least squares.

    Each axis gets the height that answers its ranges best, which is 1 for a short or unordered
    one. A record is in one node of each level, so the sensitivity is the product of the heights.
    """
    return measure_product(task, [even_tree(d) for d in demands(task, Workload("ranges"))])
