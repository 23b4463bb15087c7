"""Running a command, and turning whatever happens into a message and an exit status."""

import atexit
import gc
import importlib
import pkgutil
import sys
import warnings
from collections.abc import Sequence

from dprelease import resources, scratch, stopping
from dprelease.cli import commands
from dprelease.cli.app import app
from dprelease.cli.console import escape_what_cannot_be_encoded, say
from dprelease.errors import BudgetExceeded, Error, InputError, PrivacyWarning, VerificationFailed
from dprelease.files import job
from dprelease.runtime import receipts

FAILED, BAD_INPUT, REFUSED, NOT_VERIFIED, INTERRUPTED = 1, 2, 3, 4, 130
_STATUS = {InputError: BAD_INPUT, BudgetExceeded: REFUSED, VerificationFailed: NOT_VERIFIED}


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # a process of our own, whose objects are mostly those of its imports
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    escape_what_cannot_be_encoded()
    _load_commands(sys.argv[1:] if arguments is None else arguments)
    scratch.remove_abandoned()
    with warnings.catch_warnings(), job(), stopping.orderly():
        warnings.simplefilter("default", PrivacyWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            resources.limit_libraries()
            with receipts.kept():
                app(args=arguments, prog_name="dprelease")
        except (SystemExit, KeyboardInterrupt, Exception) as error:
            if (status := _reported(error)) is None:
                raise
            for note in stopping.notes_on(error) if status else ():
                say(note)
            return status
    return 0


def _load_commands(arguments: Sequence[str]) -> None:
    """`release` needs none of them: it loads the one family that is named."""
    for module in () if "release" in arguments[:1] else pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")


def _reported(error: BaseException) -> int | None:
    """Say what happened, and give the exit status. None leaves it to a traceback."""
    if any(isinstance(each, KeyboardInterrupt) for each in stopping.behind(error)):
        say("Interrupted.")
        return INTERRUPTED
    if isinstance(error, SystemExit):
        return int(error.code or 0)
    if isinstance(error, MemoryError):
        say("Error: There is not enough memory.")
        return FAILED
    if not isinstance(error, Error):
        return None
    status = next((n for kind, n in _STATUS.items() if isinstance(error, kind)), FAILED)
    say(f"{'Refused' if status == REFUSED else 'Error'}: {error}")
    return status
