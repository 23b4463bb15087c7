"""Whatever the released version offered is still there: in Python, and on the command line."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import griffe

from tests.released import describe

# `python -P tests/released/describe.py commands`, under the released version.
COMMANDS = json.loads(Path(__file__).with_name("commands.json").read_text(encoding="utf-8"))


def documented(folder):
    """The names that docs and examples import, or spell out in full."""
    for page in (folder / "README.md", *folder.glob("docs/*.md"), *folder.glob("examples/*.py")):
        text = page.read_text(encoding="utf-8")
        for module, names in re.findall(r"from (dprelease[\w.]*) import ([\w, ]+)", text):
            yield from (f"{module}:{name.split()[0]}" for name in names.split(","))
        yield from map(":".join, re.findall(r"`(dprelease[\w.]*)\.(\w+)", text))


def breakages(old, new):
    def package(descriptions):
        root = griffe.Module("dprelease")
        for path, description in descriptions.items():
            add(root, path.replace(".", "/"), description)
        return root

    def add(parent, name, description):
        if "parameters" in description:
            parameters = (
                griffe.Parameter(key, kind=griffe.ParameterKind[kind.lower()], default=default)
                for key, kind, default in description["parameters"]
            )
            member = griffe.Function(name, parameters=griffe.Parameters(*parameters))
        else:
            member = (griffe.Class if "members" in description else griffe.Attribute)(name)
        parent.set_member(name, member)
        for key, part in description.get("members", {}).items():
            add(member, key, part)

    return sorted(
        f"{each.obj.path.removeprefix('dprelease.').replace('/', '.')}: {each.kind.value} "
        f"({each.old_value!r:.90} -> {each.new_value!r:.90})"
        for each in griffe.find_breaking_changes(package(old), package(new))
        if not isinstance(each, griffe.ParameterChangedDefaultBreakage)
        or describe.ANY_DEFAULT not in (each.old_value.default, each.new_value.default)
    )


def test_the_python_interface_has_no_breaking_change(released):
    described = subprocess.run(
        [sys.executable, "-P", describe.__file__, "python", *set(documented(released))],
        env=os.environ | {"PYTHONPATH": str(released)},
        capture_output=True,
        text=True,
    )
    assert described.returncode == 0, described.stderr
    old = json.loads(described.stdout)
    assert {"dprelease.releases:histogram", "dprelease.ledger.evidence:Evidence"} <= old.keys()
    # Its docs offered `Ledger.evidence()` and `Evidence.load`, which verify, and no constructor.
    del old["dprelease.ledger.evidence:Evidence"]["members"]["__init__"]
    found = breakages(old, describe.python(old))
    assert not found, "\n".join(found)


def test_a_lost_name_or_keyword_is_noticed():
    def function(*names):
        return {"parameters": [(name, "KEYWORD_ONLY", "None") for name in names]}

    old = {"a:f": function("x"), "a:C": {"members": {"size": {}}}, "a:gone": {}}
    assert len(breakages(old, {"a:f": function("y"), "a:C": {"members": {}}})) == 3
    assert breakages(old, old | {"a:f": function("x", "y")}) == []


def test_every_command_keeps_its_arguments_and_flags():
    today = describe.commands()
    assert not COMMANDS.keys() - today.keys(), sorted(COMMANDS.keys() - today.keys())
    lost = [
        f"{command} {flag}"
        for command, before in COMMANDS.items()
        for flag in before["flags"].split()
        if flag not in today[command]["flags"].split()
    ]
    fewer = [c for c, before in COMMANDS.items() if today[c]["arguments"] < before["arguments"]]
    assert lost + fewer == []
