"""Names that an earlier release offered at a path that they have since left."""

import importlib
from collections.abc import Callable
from typing import Any


def forwarding(module: str, **homes: str) -> Callable[[str], Any]:
    """A module's `__getattr__` that finds each former name at its `package.module:name` of today.

    Nothing in dprelease goes through it, so it makes no import between the layers.
    """

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, attribute = homes[name].partition(":")
        return getattr(importlib.import_module(home), attribute or name)

    return find
