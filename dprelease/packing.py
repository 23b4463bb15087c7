"""Digests and stored forms of nested plain values and arrays. Nothing is ever pickled."""

import dataclasses
import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from dprelease import format_one


def digest(value: Any) -> str:
    """A SHA-256 that is the same for equal values, in every process and every version.

    A field that a class in `format_one` gains later counts only when it is not at its default.
    """
    hasher = hashlib.sha256()
    for piece in _pieces(value):
        hasher.update(len(piece).to_bytes(8))
        hasher.update(piece)
    return hasher.hexdigest()


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype}{value.shape}".encode()
        yield value.tobytes()
    elif isinstance(value, np.ndarray | np.generic):
        yield from _pieces(value.tolist())
    elif isinstance(value, Mapping):
        yield from _pieces(sorted(value.items(), key=lambda item: repr(item[0])))
    elif isinstance(value, set | frozenset):
        yield from _pieces(sorted(map(digest, value)))
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}".encode()
        for item in value:
            yield from _pieces(item)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from _pieces(_field_values(value))
    elif isinstance(value, BaseModel) and getattr(value, "type", None) in format_one.COLUMNS:
        yield _column_text(value).encode()
    elif hasattr(value, "tocoo"):
        sparse = value.tocoo()
        yield from _pieces((sparse.shape, sparse.coords, sparse.data))
    elif callable(value) or repr(value) == object.__repr__(value):
        raise TypeError(f"A {type(value).__name__} has no stable digest; make it a dataclass.")
    else:
        yield repr(value).encode()


def _field_values(value: Any) -> list[Any]:
    defaults = {field.name: field.default for field in dataclasses.fields(value)}
    first = format_one.DATACLASSES.get(type(value).__name__, " ".join(defaults)).split()
    if not defaults.keys() >= set(first):  # another class of the same name
        first = list(defaults)
    return [getattr(value, name) for name in first] + [
        (name, getattr(value, name))
        for name in sorted(defaults.keys() - first)
        if defaults[name] is dataclasses.MISSING
        or digest(getattr(value, name)) != digest(defaults[name])
    ]


def _column_text(column: Any) -> str:
    kind, first = format_one.COLUMNS[column.type]
    later = [
        name
        for name, field in sorted(type(column).model_fields.items())
        if name not in first.split()
        and getattr(column, name) != field.get_default(call_default_factory=True)
    ]
    fields = ", ".join(f"{name}={getattr(column, name)!r}" for name in first.split() + later)
    return f"{kind}({fields})"


def pack(value: Any, label: dict[str, Any] | None = None) -> bytes:
    """Store numbers, text, None and arrays, nested in lists, tuples and dicts with text keys.

    A `label` is JSON that is stored beside the value, for `label_of`.
    """
    arrays: dict[str, Any] = {}

    def outline(item: Any) -> Any:
        if isinstance(item, np.ndarray) and item.dtype == object:
            return {"objects": outline(item.ravel().tolist()), "shape": item.shape}
        if isinstance(item, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = narrow = _narrowed(item)
            return {"array": name} | ({} if narrow is item else {"widened": True})
        if isinstance(item, Mapping):
            return {"dict": {key: outline(part) for key, part in item.items()}}
        if isinstance(item, tuple):
            return {"tuple": [outline(part) for part in item]}
        if isinstance(item, list):
            return [outline(part) for part in item]
        return item.item() if isinstance(item, np.generic) else item

    text = json.dumps(outline(value))
    if label:
        arrays["label"] = np.frombuffer(json.dumps(label).encode(), dtype=np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, outline=np.frombuffer(text.encode(), dtype=np.uint8), **arrays)
    return buffer.getvalue()


def _narrowed(array: Any) -> Any:
    """Noisy counts seldom need their eight bytes."""
    if array.dtype != np.int64 or array.size < 1000:
        return array
    return array.astype(np.min_scalar_type(min(int(array.min()), -int(array.max()) - 1)))


def label_of(stored: bytes) -> dict[str, Any]:
    arrays = np.load(io.BytesIO(stored), allow_pickle=False)
    return dict(json.loads(arrays["label"].tobytes())) if "label" in arrays else {}


def unpack(stored: bytes) -> Any:
    arrays = np.load(io.BytesIO(stored), allow_pickle=False)

    def rebuild(item: Any) -> Any:
        match item:
            case {"array": name, "widened": True}:
                return arrays[name].astype(np.int64)
            case {"array": name}:
                return arrays[name]
            case {"objects": parts, "shape": shape}:
                return np.fromiter(map(rebuild, parts), object, len(parts)).reshape(shape)
            case {"dict": parts}:
                return {key: rebuild(part) for key, part in parts.items()}
            case {"tuple": parts}:
                return tuple(map(rebuild, parts))
            case list():
                return [rebuild(part) for part in item]
        return item

    return rebuild(json.loads(arrays["outline"].tobytes()))
