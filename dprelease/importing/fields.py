"""A column as another tool describes it, and the entry of our schema that follows from that."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from dprelease.errors import InputError, SchemaError
from dprelease.mechanisms.cost import exact
from dprelease.reading.cells import BadCell
from dprelease.reading.timestamps import read_moment
from dprelease.schema import fold
from dprelease.schema.columns import LARGEST_INTEGER

Kind = Literal["integer", "float", "date", "datetime", "boolean", "text"]
Note = Callable[[str], None]

OTHER = "other"
_INFINITE = ("inf", ".inf", "infinity")
_TRUTH = {"true": "true", "1": "true", "false": "false", "0": "false"}


@dataclass
class Field:
    """A column of another tool's schema. Of several bounds on one side, the tightest holds."""

    name: str
    kind: Kind
    nullable: bool
    at_least: Sequence[str | None] = ()
    at_most: Sequence[str | None] = ()
    above: str | None = None
    below: str | None = None
    values: Sequence[str | None] | None = None
    exhaustive: bool = True  # whether `values` are all that can occur
    truth: dict[str, str] = field(default_factory=dict)  # a boolean's spellings, to true or false
    markers: Sequence[str] = ()  # spellings of an empty cell
    replacement: str | None = None  # what the other tool puts in an empty cell
    format: str | None = None  # strptime codes
    decimal: str | None = None
    header: str | None = None  # its name in the data file, if that differs
    description: str | None = None
    label: str | None = None
    labels: dict[str, str] = field(default_factory=dict)  # of `values`

    def entry(self, note: Note) -> dict[str, Any]:
        spec = self._domain(note)
        if self.replacement is not None:
            note(
                f"{self.name!r}: its empty cells were to be filled with {self.replacement!r}. Here "
                "they stay empty; fill them in the data to count them as that."
            )
        if self.nullable or self.replacement is not None:
            spec["nullable"] = True
        if "lookup" in spec or self.header:
            spec["from"] = self.header or self.name
        rest: dict[str, Any] = {"missing": [m for m in self.markers if m.strip()]}
        kept = spec.get("values", self.labels)
        labels = {value: words for value, words in self.labels.items() if value in kept}
        if self.values and "values" not in spec and self.kind != "text":
            note(f"{self.name!r}: its list of values is not imported. Its type and bounds are.")
        rest |= {"description": self.description, "label": self.label, "labels": labels}
        return spec | {key: value for key, value in rest.items() if value}

    def _domain(self, note: Note) -> dict[str, Any]:
        if self.kind == "boolean":
            spec: dict[str, Any] = {"type": "category", "values": ["false", "true"]}
            spellings = {fold(text): meaning for text, meaning in self.truth.items()}
            usual = spellings.items() <= _TRUTH.items()
            return spec if usual else spec | {"lookup": _TRUTH | spellings}
        bounds = {} if self.kind == "text" else self._bounds()
        if (
            len(bounds) < 2
            and self.kind not in ("date", "datetime")
            and (labels := self._labels(note))
        ):
            return {"type": "category", "values": labels} | self._other(labels, note)
        if self.kind == "text":
            note(
                f"{self.name!r} has no list of values. Give a public one, or grouping needs delta."
            )
        elif len(bounds) < 2:
            note(f"{self.name!r} needs a public `min` and `max` before it can be summed or binned.")
        return {"type": self.kind, **bounds} | ({"format": self.format} if self.format else {})

    def _labels(self, note: Note) -> list[str]:
        gaps = {"", *map(fold, self.markers)}
        written = [
            text for text in self.values or () if text is not None and fold(text) not in gaps
        ]
        labels: dict[str, str] = {}
        for text in written:
            labels.setdefault(fold(text), text)
        if len(labels) < len(set(written)):
            note(f"{self.name!r}: values that differ only in case or outer spaces are now one.")
        return list(labels.values())

    def _other(self, labels: list[str], note: Note) -> dict[str, str]:
        if self.exhaustive:
            return {}
        label, taken = OTHER, set(map(fold, labels))
        while label in taken:
            label = f"unlisted {label}"
        note(f"{self.name!r}: its list may be incomplete, so further values count as {label!r}.")
        return {"other": label}

    def _bounds(self) -> dict[str, Any]:
        bounds = {}
        for key, tightest, inward, inclusive, exclusive in (
            ("min", max, 1, self.at_least, self.above),
            ("max", min, -1, self.at_most, self.below),
        ):
            given = [(text, False) for text in inclusive] + [(exclusive, True)]
            found = [self._bound(text, inward, strict) for text, strict in given if text]
            if known := [bound for bound in found if bound is not None]:
                best = (
                    tightest(known, key=_instant)
                    if isinstance(known[0], datetime)
                    else tightest(known)
                )
                bounds[key] = self._spelled(best)
        return bounds

    def _bound(self, text: str, inward: int, strict: bool) -> Any:
        """The outermost value that the bound admits, or None if it admits all."""
        if fold(text).lstrip("+-") in _INFINITE:
            return None
        try:
            if self.kind in ("date", "datetime"):
                step = timedelta(days=1) if self.kind == "date" else timedelta(microseconds=1)
                return read_moment(text.strip(), self.format) + strict * inward * step
            number = exact(text)
            if self.kind == "float":
                return math.nextafter(number, inward * math.inf) if strict else float(number)
        except (BadCell, InputError, OverflowError):
            raise SchemaError(
                f"{self.name!r} has a bound that is no {self.kind}: {text!r}."
            ) from None
        whole = math.floor(inward * number) + 1 if strict else math.ceil(inward * number)
        return inward * whole if abs(whole) < LARGEST_INTEGER else None

    def _spelled(self, bound: Any) -> Any:
        if isinstance(bound, datetime):
            return (bound.date() if self.kind == "date" else bound).isoformat()
        return bound


def _instant(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
