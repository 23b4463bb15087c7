"""Running a command, and turning whatever happens into a message and an exit status."""

import importlib
import pkgutil
import warnings
from collections.abc import Sequence

from dprelease.cli import commands
from dprelease.cli.app import app
from dprelease.cli.console import escape_what_cannot_be_encoded, say
from dprelease.errors import BudgetExceeded, Error, InputError, PrivacyWarning, VerificationFailed
from dprelease.files import job

FAILED, BAD_INPUT, REFUSED, NOT_VERIFIED = 1, 2, 3, 4
_STATUS = {InputError: BAD_INPUT, BudgetExceeded: REFUSED, VerificationFailed: NOT_VERIFIED}


def main(arguments: Sequence[str] | None = None) -> int:
    escape_what_cannot_be_encoded()
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    with warnings.catch_warnings(), job():
        warnings.simplefilter("default", PrivacyWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            app(args=arguments, prog_name="dprelease")
        except SystemExit as stop:
            return int(stop.code or 0)
        except Error as error:
            status = next((n for kind, n in _STATUS.items() if isinstance(error, kind)), FAILED)
            say(f"{'Refused' if status == REFUSED else 'Error'}: {error}")
            return status
    return 0
