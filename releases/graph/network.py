"""What a graph method is given: an opaque handle on the edges, and the public facts about it."""

from dataclasses import dataclass
from fractions import Fraction

from dprelease.metering import Meter, Records, Rows
from dprelease.releases.graph.trusted.structure import Ints

MAX_NODES = 2_000_000


@dataclass(frozen=True)
class Network:
    records: Records[Ints]
    nodes: int
    by_node: bool
    max_degree: int | None = None
    """Under node privacy, the curator's cap on degrees. Without it one is chosen privately."""

    @classmethod
    def of(cls, rows: Rows, max_degree: int | None) -> "Network":
        by_node = rows.schema.unit.kind == "node"
        records = rows.nodes() if by_node else rows.edges()
        return cls(records, rows.schema.node_count, by_node, max_degree)

    def strength(self, meter: Meter, share: Fraction | int = 1) -> float:
        """The epsilon per record that `share` of the release buys."""
        return float(meter.allowance.epsilon(Fraction(share))) / self.records.max_contribution

    def share_for(self, meter: Meter, epsilon: float, least: float, most: float) -> Fraction:
        """The share that buys `epsilon` per record, held between two parts of what is unspent."""
        wanted = epsilon / self.strength(meter, meter.left)
        return meter.left * Fraction(round(1000 * min(max(wanted, least), most)), 1000)
