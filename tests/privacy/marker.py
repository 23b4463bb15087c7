"""Plants a private value in a table, releases from it, and looks for it in all that comes out."""

import contextlib
import io
import logging
import warnings
from random import Random

import numpy as np
from matplotlib.text import Text

from tests.privacy.harness import register, release
from tests.privacy.neighbours import frame, linked_unit, made_up_row, made_up_value, neighbours

MARKER = "918273645"  # digits, so that it can be planted in numbers as well as in text


def marked_table(case):
    """A table whose last unit has the marker in every column that can hold it."""
    schema = case.parsed
    rows = neighbours(case, Random(0)).larger
    if schema.tables:
        marked = linked_unit(schema, MARKER, Random(1), _marked_or_made_up, children=[1])
        return frame(schema, [*rows, *marked])
    marked = rows[0] | made_up_row(case, Random(1)) | {"unlisted column": MARKER}
    for name, column in schema.columns.items():
        if name not in (schema.unit.ends or ()) and (value := _marked_value(column)):
            marked[name] = value
    if schema.unit.column:
        marked[schema.unit.column] = int(MARKER)
    if schema.weight:
        marked[schema.weight] = 1
    return frame(schema, [*rows, marked])


def places_with_marker(case, folder):
    """The names of the outputs in which the marker shows."""
    with _overheard() as messages:
        ledger, data = register(case, folder, marked_table(case))
        preview = release(case, data, epsilon=1, dry_run=True)
        try:
            result = release(case, data, epsilon=1, name="marked")
        except Exception as error:
            if MARKER not in repr(error):
                raise
            return ["error"]
    with np.printoptions(threshold=10**7):
        texts = {
            "messages": messages.getvalue(),
            "preview": repr((data, preview.record)),
            "record": repr(result.record),
            "table": result.table.to_csv(),
            "state": repr(result.state),
            "audit": repr(ledger.audit()),
            "picture": repr(result.plot().findobj(Text)) if result.has_picture() else "",
        }
    texts |= {
        path.name: path.read_bytes().decode("latin-1")
        for path in folder.glob("*.db*")
        if path.is_file()
    }
    return [place for place, text in texts.items() if MARKER in text]


def _marked_or_made_up(column, random):
    return _marked_value(column) or made_up_value(column, random)


def _marked_value(column):
    if column.type == "text" or getattr(column, "other", None):
        return f"secret{MARKER}"
    if column.type == "integer":
        return int(MARKER)
    if column.type == "float":
        inside = float(f"{int(column.low / 2 + column.high / 2)}.0{MARKER}")
        return inside if column.low <= inside <= column.high else float(MARKER)
    return None


@contextlib.contextmanager
def _overheard():
    """Collects what is printed, warned or logged at any level."""
    text, root = io.StringIO(), logging.getLogger()
    handler, level = logging.StreamHandler(text), root.level
    root.addHandler(handler)
    root.setLevel(logging.DEBUG)
    try:
        with (
            contextlib.redirect_stdout(text),
            contextlib.redirect_stderr(text),
            warnings.catch_warnings(record=True, action="always") as warned,
        ):
            yield text
        text.writelines(str(warning.message) for warning in warned)
    finally:
        root.removeHandler(handler)
        root.setLevel(level)
