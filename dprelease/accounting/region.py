"""The part of the schema's domain that a release may read."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from types import MappingProxyType
from typing import Any, ClassVar, TypeAlias

from dprelease.accounting.values import Values, values_from_json
from dprelease.mechanisms.errors import InputError

Box: TypeAlias = Mapping[str, Values]  # a column that is not named may hold anything

MOST_BOXES = 32
MOST_SPANS = 2000  # ranges and strings, over all boxes


@dataclass(frozen=True, init=False)
class Region:
    """A union of boxes. If they are too many, it grows to one box around them, which is safe."""

    EVERYTHING: ClassVar[Region]
    NOTHING: ClassVar[Region]

    boxes: tuple[Box, ...] = field(compare=False, repr=False)
    key: str  # the canonical JSON, by which regions are compared

    def __init__(self, boxes: Iterable[Box]) -> None:
        by_text = {json.dumps(_box_json(box)): box for box in simplified(boxes)}
        texts = sorted(by_text)
        frozen = tuple(MappingProxyType(dict(by_text[text])) for text in texts)
        object.__setattr__(self, "boxes", frozen)
        object.__setattr__(self, "key", f"[{', '.join(texts)}]")

    def __bool__(self) -> bool:
        return bool(self.boxes)

    def __contains__(self, cell: Mapping[str, Any]) -> bool:
        return any(all(cell[name] in box[name] for name in box) for box in self.boxes)

    def __or__(self, other: Region) -> Region:
        return Region(self.boxes + other.boxes)

    def __and__(self, other: Region) -> Region:
        return Region(intersection(self.boxes, other.boxes))

    def covers(self, other: Region) -> bool:
        """Whether each box of `other` lies in one of these, which proves that all of it does."""
        return all(any(_inside(box, own) for own in self.boxes) for box in other.boxes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Region.from_json, (self.to_json(),)

    def to_json(self) -> list[dict[str, Any]]:
        """The boxes, such as `[{"age": {"ranges": [[0, 39]]}}]`. Everything is `[{}]`."""
        return [_box_json(box) for box in self.boxes]

    @classmethod
    def from_json(cls, stored: Iterable[Mapping[str, Any]]) -> Region:
        """Read what `to_json` wrote."""
        try:
            return cls({name: values_from_json(box[name]) for name in box} for box in stored)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError("This is not a region: a list of boxes over columns.") from error


def simplified(boxes: Iterable[Box]) -> list[Box]:
    """Boxes that cover the given ones: the same less the empty, or one around them all."""
    kept = [box for box in boxes if all(box.values())]
    size = sum(len(values) for box in kept for values in box.values())
    return [_hull(kept)] if len(kept) > MOST_BOXES or size > MOST_SPANS or not all(kept) else kept


def intersection(first: Sequence[Box], second: Sequence[Box]) -> list[Box]:
    """Boxes that cover every cell that is in both."""
    return simplified(_overlap(one, other) for one in first for other in second)


def _box_json(box: Box) -> dict[str, Any]:
    return {name: box[name].to_json() for name in sorted(box)}


def _inside(inner: Box, outer: Box) -> bool:
    return all(name in inner and not inner[name] - outer[name] for name in outer)


def _overlap(first: Box, second: Box) -> Box:
    return {**first, **second, **{n: first[n] & second[n] for n in first if n in second}}


def _hull(boxes: list[Box]) -> Box:
    shared = [name for name in boxes[0] if all(name in box for box in boxes)]
    return {name: reduce(or_, {box[name] for box in boxes}) for name in shared}


Region.EVERYTHING = Region([{}])
Region.NOTHING = Region([])
