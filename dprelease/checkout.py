"""Python that is started in a clone imports the clone, where three packages lie beside this one."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_HERE = os.path.dirname(os.path.abspath(__file__))
_OUTER = ("dprelease.mechanisms", "dprelease.releases", "dprelease.valuation")


class _OuterFinder:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [os.path.dirname(_HERE)]) if name in _OUTER else None


def find_outer_packages() -> None:
    if not os.path.isdir(os.path.join(_HERE, "mechanisms")):  # as it is once installed
        sys.meta_path.append(_OuterFinder())
