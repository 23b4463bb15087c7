"""Ending in good order on SIGTERM, which by default ends Python without a word or a clean-up."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dprelease import scratch

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(BaseException):
    """Unwinds the stack as Ctrl-C does, so that transactions roll back."""


@contextmanager
def orderly() -> Iterator[None]:
    """The signal still ends the process, once the notes on what was paid are printed and private
    rows are off the disk. A program's own handler is left in place.
    """
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _SIGNALS if is_main and signal.getsignal(each) == signal.SIG_DFL]

    def restore() -> None:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)

    def stop(number: int, frame: object) -> None:
        if not received:  # a supervisor may signal both the process and its group
            received.append(number)
            raise Terminated

    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        if received:
            with suppress(OSError, ValueError):  # after SIGHUP there is no terminal
                name = signal.Signals(received[0]).name
                print(f"Stopped by {name}.", *notes_on(sys.exception()), sep="\n", file=sys.stderr)
            scratch.remove_own()
        restore()
        if received:
            signal.raise_signal(received[0])
            sys.exit(128 + received[0])  # the first process of a container ignores its own signal


def behind(error: BaseException | None) -> Iterator[BaseException]:
    """`error` and those it took the place of: typer and DuckDB each turn Ctrl-C into another."""
    while error is not None:
        yield error
        error = error.__context__


def notes_on(error: BaseException | None) -> list[str]:
    return [note for each in behind(error) for note in getattr(each, "__notes__", ())]
