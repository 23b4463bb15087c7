"""Reading the YAML that users write: schemas, plans and workloads."""

import json
import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from dprelease.errors import InputError
from dprelease.files import note_input

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 20
MAX_VALUES = 2_000_000  # counted after aliases are expanded

# JSON escapes an emoji as two halves, which YAML refuses.
_SURROGATES = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


class _TextLoader(yaml.CBaseLoader):
    """Leaves every scalar as text, so that `no`, `01234` and `0.1` arrive as they were typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} repeats", key.start_mark)
                seen.add(key.value)
        mapping = super().construct_mapping(node, deep)
        if isinstance(mapping.get("<<"), dict):  # `<<: *anchor` takes in another mapping's keys
            return {**mapping.pop("<<"), **mapping}
        return mapping


def read_text(path: Path) -> str:
    """A small text file, such as a schema or a list of categories."""
    try:
        with note_input(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError:
        raise InputError(f"{str(path)!r} is not a file name.") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB.")
    return text


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML or JSON file. Every scalar is text, for pydantic to type."""
    text = read_text(path)
    if text.lstrip().startswith("{"):
        text = _SURROGATES.sub(lambda m: json.loads(f'"{m[1]}"') if m[1] else m[0], text)
    try:
        _check_size(text, path)
        document = yaml.load(text, Loader=_TextLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return document


def _check_size(text: str, path: Path) -> None:
    """Refuse deep nesting and alias bombs from the event stream, before anything is built."""
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and values before it
    heights = [0]  # the levels so far inside the document and each open collection
    anchored: dict[str | None, tuple[int, int]] = {}  # values and levels
    values = 0
    for event in yaml.parse(text, Loader=_TextLoader):
        size, height = 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            heights.append(0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            height = heights.pop() + 1
            anchored[anchor] = values - before, height
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchored.get(event.anchor, (1, 0))
        values += size
        heights[-1] = max(heights[-1], height)
        if len(opened) + height > MAX_DEPTH or values > MAX_VALUES:
            raise InputError(
                f"{path} is past the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values."
            )


def explain(error: ValidationError) -> str:
    """pydantic's complaints as `place: problem` lines."""
    wording = {"extra_forbidden": "is not a known key", "missing": "is required"}
    lines = []
    for problem in error.errors()[:10]:
        place = ".".join(map(str, problem["loc"]))
        message = wording.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        lines.append(f"{place}: {message}" if place else message)
    return "\n".join(lines)
