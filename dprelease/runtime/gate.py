"""The one check for every input that the guarantee takes to be public.

Nothing protects such an input: a release may repeat it cell for cell. A refusal depends on private
rows, so it is for the curator, and nothing here writes to the ledger.
"""

import warnings
from dataclasses import replace
from typing import Any

import pandas as pd

from dprelease import engines
from dprelease.errors import InputError, PrivacyWarning
from dprelease.reading import read_text_table
from dprelease.reading.formats import as_path, is_path
from dprelease.release.public_input import PublicInput
from dprelease.runtime import recognition
from dprelease.runtime.overlap import content_digest
from dprelease.runtime.snapshot import Snapshot


def admit(snapshot: Snapshot, source: Any, role: str, name: str | None = None) -> PublicInput:
    """Describe a file or DataFrame for the ledger, or refuse it if it holds private rows."""
    table = _as_table(source)
    file = as_path(source).name if is_path(source) else None
    if owner := recognition.private_owner(snapshot, source, table):
        label = f" {name or file!r}" if name or file else ""
        raise InputError(
            f"The {role}{label} must be public, but this input holds rows of the private data set "
            f"{owner!r}, and a release could repeat them exactly. Nothing was spent or recorded. "
            "Use only what is already published, never a copy or a part of private data."
        )
    if table is None:
        digest = engines.source_digest(source) or ""
        return PublicInput(role, name, file, None, (), digest, source=source)
    columns = tuple(map(str, table.columns))
    return PublicInput(role, name, file, len(table), columns, content_digest(table), source=source)


def matched_to_units(public: PublicInput) -> PublicInput:
    """`public`, marked as joined on the unit's column. The curator is warned."""
    warnings.warn(
        f"The {public.role} {public.name!r} is joined on the unit's column, so it is a list of "
        "people. Nothing protects it: the result can show who is on it and all that it says of "
        "them. Unless it is already published, do not publish this result.",
        PrivacyWarning,
        stacklevel=4,
    )
    return replace(public, lists_units=True)


def _as_table(source: Any) -> pd.DataFrame | None:
    """None for a file of another kind, such as a map."""
    try:
        table = read_text_table(source)
    except InputError:
        if not is_path(source):
            raise
        return None
    return table if len(table.columns) else None
