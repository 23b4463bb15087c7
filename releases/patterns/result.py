"""Released patterns, and what follows from them at no further cost."""

import itertools
import json
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from dprelease.errors import InputError
from dprelease.release import Release

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RULE_COLUMNS = ("antecedent", "consequent", "support", "confidence", "low", "high", "lift")


def check_rules(kind: str, min_confidence: Any) -> None:
    if kind != "itemsets":
        raise InputError(f"Association rules come from itemsets, not from {kind}.")
    if not isinstance(min_confidence, Real) or not 0 <= float(min_confidence) <= 1:
        raise InputError("min_confidence must be from 0 to 1, such as 0.5.")


def check_geojson(kind: str) -> None:
    if kind != "places":
        raise InputError(f"GeoJSON is for places. Save {kind} as CSV, Parquet or Excel.")


def _to_geojson(release: "Patterns") -> bytes:
    """A point for each place, with the box around its cells (RFC 7946)."""
    check_geojson(release.kind)
    features = [
        {
            "type": "Feature",
            "bbox": [row["x_min"], row["y_min"], row["x_max"], row["y_max"]],
            "geometry": {"type": "Point", "coordinates": [row["x"], row["y"]]},
            "properties": {name: row[name] for name in ("support", "low", "high")},
        }
        for row in release.table.to_dict("records")
    ]
    return (json.dumps({"type": "FeatureCollection", "features": features}) + "\n").encode()


class Patterns(Release, family="patterns"):
    """One row for each pattern, as a JSON list, with its support and an interval."""

    formats: ClassVar[dict[str, Callable[[Any], bytes]]] = {
        **Release.formats,
        ".geojson": _to_geojson,
    }

    @property
    def kind(self) -> str:
        return str(self.record["parameters"]["kind"])

    @property
    def patterns(self) -> list[list[Any]]:
        """The `pattern` column as Python lists."""
        return [json.loads(text) for text in self.table["pattern"]]

    def rules(self, min_confidence: float = 0.0) -> pd.DataFrame:
        """Association rules between the released itemsets, the most confident first.

        `low` and `high` are the confidences at the far ends of the two supports' intervals. `lift`
        is empty where the consequent is not among the released itemsets.
        """
        check_rules(self.kind, min_confidence)
        rows = dict(zip(map(tuple, self.patterns), self.table.itertuples(), strict=True))
        found = []
        for items, both in rows.items():
            for size in range(1, len(items)):
                for left in itertools.combinations(items, size):
                    if left not in rows or not rows[left].support:
                        continue
                    given, right = rows[left], tuple(item for item in items if item not in left)
                    confidence = min(both.support / given.support, 1)
                    low, high = both.low / given.high, min(both.high / max(given.low, 1), 1)
                    base = rows[right].support if right in rows else 0
                    lift = confidence * max(self.record["total"], base) / base if base else None
                    then = json.dumps(right, ensure_ascii=False)
                    if confidence >= min_confidence:
                        found.append(
                            (given.pattern, then, both.support, confidence, min(low, 1), high, lift)
                        )
        table = pd.DataFrame(found, columns=RULE_COLUMNS).astype({"lift": float}).round(4)
        return table.sort_values("confidence", ascending=False, kind="stable", ignore_index=True)

    def _draw(self, figure: "Figure") -> None:
        from dprelease.releases.patterns.plot import draw

        draw(figure, self)
