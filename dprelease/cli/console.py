"""Results go to standard output; messages and progress go to standard error."""

import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dprelease.printing import printable as printable


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def print_bytes(content: bytes) -> None:
    """A file's content: exact for a pipe or a file, and made printable for a terminal."""
    if sys.stdout.isatty():
        text = content.decode(errors="backslashreplace").replace("\r\n", "\n")
        print(printable(text), end="", flush=True)
        return
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def escape_what_cannot_be_encoded() -> None:
    """Redirected output takes the locale's encoding, such as cp1252, which lacks most letters."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one line per row, so that the output can be searched."""
    lines = [[printable(" ".join(str(cell).split())) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, float], None]]:
    """A `progress(done, total)` function. The bar appears at its first call, on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, visible=False)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)
